/* One recording. `stackwell push` prints links to this view. */
import { useLayoutEffect } from 'preact/hooks';

import type { Recording } from '../../api/recordings';
import { useQuery } from '../../api/use_query';
import { moment, nanosecondsBetween, secondsOf } from '../../format/time';
import { duration } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { DownloadMenu, type Choice } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { Facts, Panel, Tags } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { change, inView, usePlace } from '../../state/place';
import { withLabels } from '../../state/selector';
import { attributeFacts } from '../../timeline/bands';
import { RecordingPanels } from '../../timeline/recording_panels';
import { around, writeInterval } from '../../timeline/viewport';

const EXPORTS: Choice[] = [
    ['chrome', 'Chrome trace, for Perfetto'],
    ['firefox', 'Firefox Profiler'],
    ['speedscope', 'speedscope'],
    ['pprof', 'pprof'],
    ['folded', 'Folded stacks'],
];

/** Links from other views know a time of day, but not when the recording starts. */
function useMoment({ start }: Recording): void {
    const { moment: time, length } = usePlace();
    useLayoutEffect(() => {
        if (!time) return;
        const offset = nanosecondsBetween(start, time);
        change({ moment: '', length: '', at: writeInterval(around(offset, offset + Number(length))) }, 'replace');
    }, [time]);
}

function Page({ recording }: { recording: Recording }) {
    useMoment(recording);
    const { id, labels, format, attributes, duration_ns: length } = recording;
    const start = secondsOf(recording.start);
    const selection = {
        selector: withLabels('', labels),
        from: String(Math.floor(start)),
        until: String(Math.floor(start + length / 1e9) + 1),
    };
    return (
        <>
            <header class="heading">
                <div>
                    <h1>
                        <Link to={inView('recordings')}>Recordings</Link> / {recording.service_name}{' '}
                        <span class="note">
                            {[moment(start), length && duration(length), format].filter(Boolean).join(' · ')}
                        </span>
                    </h1>
                    <Tags labels={labels} without={['service_name']} />
                </div>
                {recording.tables.includes('crashes') && (
                    <Link class="button" to={inView('crashes', { crash: id })}>
                        Crash report
                    </Link>
                )}
                {recording.tables.includes('waits') && (
                    <Link class="button" to={{ view: 'locks', ...selection }}>
                        Find the holders
                    </Link>
                )}
                {recording.types.length > 0 && (
                    <Link class="button" to={{ view: 'explore', ...selection }}>
                        Explore this time
                    </Link>
                )}
                <DownloadMenu
                    files={EXPORTS.map(([name, title]) => ({
                        title,
                        path: `recordings/${id}/export`,
                        parameters: { format: name },
                    }))}
                />
            </header>
            <CoverageNotice of={[recording]} />
            <RecordingPanels recording={recording} title="Timeline" />
            {attributes.length > 0 && (
                <Panel title="About" class="padded">
                    <Facts facts={attributeFacts(attributes)} />
                </Panel>
            )}
        </>
    );
}

export function RecordingView() {
    const query = useQuery<Recording>(`recordings/${encodeURIComponent(usePlace().recording ?? '')}`, {});
    return <Loaded query={query}>{recording => <Page recording={recording} />}</Loaded>;
}
