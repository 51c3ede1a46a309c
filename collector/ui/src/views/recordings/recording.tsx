/* One recording. `stackwell push` prints links to this view. */
import { useMemo } from 'preact/hooks';

import type { Recording } from '../../api/recordings';
import { useQuery } from '../../api/use_query';
import { moment, secondsOf } from '../../format/time';
import { duration } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { DownloadMenu, type Choice } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { Facts, Panel, Tags } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { inView, usePlace, type Place } from '../../state/place';
import { attributeFacts, timesOf } from '../../timeline/bands';
import { sampleTypeOf } from '../../timeline/flame_panel';
import { RecordingPanels } from '../../timeline/recording_panels';
import { selectorOf } from '../../timeline/stretch';
import { DeleteRecording } from './deletion';

const EXPORTS: Choice[] = [
    ['chrome', 'Chrome trace, for Perfetto'],
    ['firefox', 'Firefox Profiler'],
    ['speedscope', 'speedscope'],
];
const SAMPLE_EXPORTS: Choice[] = [
    ['pprof', 'pprof'],
    ['folded', 'Folded stacks'],
];
const DAY_SECONDS = 86400;

/** The filter and range that give other views this recording alone. */
function selectionFor(recording: Recording): Place {
    const start = secondsOf(recording.start);
    const [first, last] = timesOf(recording).extent;
    // What a snapshot of cumulative counters adds was gathered before it.
    const before = recording.duration_ns ? 0 : DAY_SECONDS;
    return {
        selector: selectorOf(recording, [recording.id]),
        from: String(Math.max(0, Math.floor(start + first / 1e9) - before)),
        until: String(Math.floor(start + last / 1e9 + 0.001) + 1),
    };
}

function Neighbours({ recording: { previous, next, service_name: service } }: { recording: Recording }) {
    const { type } = usePlace();
    const link = (title: string, recording: string | undefined) =>
        recording && (
            <Link
                class="button"
                title={`The ${title.toLowerCase()} recording with these labels`}
                to={inView(undefined, { recording, service, type })}
            >
                {title}
            </Link>
        );
    return (
        <>
            {link('Previous', previous)}
            {link('Next', next)}
        </>
    );
}

function Page({ recording }: { recording: Recording }) {
    const { id, labels, format, attributes, tables, service_name: service, duration_ns: length } = recording;
    const start = secondsOf(recording.start);
    const selection = useMemo(() => selectionFor(recording), [recording]);
    const wanted = usePlace().type;
    const type = tables.includes('samples') ? sampleTypeOf(recording, wanted) : undefined;
    return (
        <>
            <header class="heading recording">
                <div>
                    <h1>
                        <Link to={inView('recordings')}>Recordings</Link> / {recording.service_name}{' '}
                        <span class="note">
                            {[recording.file_name, moment(start), length && duration(length), format]
                                .filter(Boolean)
                                .join(' · ')}
                        </span>
                    </h1>
                    <Tags labels={labels} without={['service_name']} />
                </div>
                <div class="row">
                    <Neighbours recording={recording} />
                    {tables.includes('crashes') && (
                        <Link class="button" to={inView('crashes', { crash: id })}>
                            Crash report
                        </Link>
                    )}
                    {tables.includes('waits') && (
                        <Link class="button" to={{ view: 'locks', ...selection }}>
                            Find the holders
                        </Link>
                    )}
                    {tables.includes('render_frames') && (
                        <Link class="button" to={{ view: 'smoothness', ...selection }}>
                            Find the slow frames
                        </Link>
                    )}
                    {type && (
                        <Link class="button" to={{ view: 'explore', ...selection, type }}>
                            Explore this time
                        </Link>
                    )}
                    <DownloadMenu
                        files={[...EXPORTS, ...(type ? SAMPLE_EXPORTS : [])].map(([name, title]) => ({
                            title,
                            path: `recordings/${id}/export`,
                            parameters: { format: name, service, type },
                        }))}
                    />
                    <DeleteRecording recording={recording} />
                </div>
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
    const { recording: id = '', service } = usePlace();
    const query = useQuery<Recording>(`recordings/${encodeURIComponent(id)}`, { service, neighbours: true });
    return <Loaded query={query}>{recording => <Page recording={recording} />}</Loaded>;
}
