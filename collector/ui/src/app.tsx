/* The page: signs in if the collector asks for it, and shows the view that the address names. */
import { Fragment, type ComponentChildren, type FunctionComponent } from 'preact';
import { useErrorBoundary, useLayoutEffect } from 'preact/hooks';

import { WithReleases } from './charts/release_marks';
import { Why } from './charts/why';
import { Empty, Failure } from './parts/states';
import { Contact } from './shell/contact';
import { SelectionBar } from './shell/selection_bar';
import { SignIn, SignInEnded } from './shell/sign_in';
import { TopBar } from './shell/top_bar';
import { UploadDialog } from './shell/upload';
import { usePlace } from './state/place';
import { gate } from './state/session';
import { useStore } from './state/store';
import { Capture } from './views/capture/capture';
import { Compare } from './views/compare/compare';
import { CrashReport } from './views/crashes/crash_report';
import { Crashes } from './views/crashes/crashes';
import { Explore } from './views/explore/explore';
import { Functions } from './views/functions/functions';
import { Locks } from './views/locks/locks';
import { Overview } from './views/overview/overview';
import { RecordingView } from './views/recordings/recording';
import { RecordingList } from './views/recordings/recording_list';
import { ServiceView } from './views/service/service';
import { Smoothness } from './views/smoothness/smoothness';

const VIEWS: { name?: string; title: string; Body: FunctionComponent }[] = [
    { title: 'Overview', Body: Overview },
    { name: 'explore', title: 'Explore', Body: Explore },
    { name: 'compare', title: 'Compare', Body: Compare },
    { name: 'smoothness', title: 'Smoothness', Body: Smoothness },
    { name: 'locks', title: 'Locks', Body: Locks },
    { name: 'crashes', title: 'Crashes', Body: Crashes },
    { name: 'recordings', title: 'Recordings', Body: RecordingList },
    { name: 'capture', title: 'Capture', Body: Capture },
    { name: 'service', title: 'Service', Body: ServiceView },
    { name: 'functions', title: 'Functions', Body: Functions },
];

/** A fault in one view leaves the rest of the page working. */
function Contained({ children }: { children: ComponentChildren }) {
    const [error, reset] = useErrorBoundary(reportError) as [Error | undefined, () => void];
    return error ? <Failure error={error} retry={reset} /> : <>{children}</>;
}

export function App() {
    const { view: named, recording, crash: crashId, crash_group: group } = usePlace();
    const crash = crashId ?? group;
    const view = VIEWS.find(({ name }) => name === (recording ? 'recordings' : crash ? 'crashes' : named));
    const closed = useStore(gate);
    const title = closed ? 'Sign in' : (view?.title ?? 'Not found');
    useLayoutEffect(() => void (document.title = `${title} · Stackwell`), [title]);
    if (closed) return { token: <SignIn />, proxy: <SignInEnded />, loading: null }[closed];

    const Body = recording ? RecordingView : crash ? CrashReport : view?.Body;
    const hasSelection = !recording && !crash;
    const hasRange = named !== 'capture';
    const Around = hasSelection && hasRange && named !== 'recordings' ? WithReleases : Fragment;
    return (
        <>
            <TopBar views={VIEWS} current={view} hasRange={hasSelection && hasRange} />
            {hasSelection && <SelectionBar withRange={hasRange} />}
            <main>
                <Why />
                <Contained key={recording ?? (crash ? 'crash' : named)}>
                    <Around>{Body ? <Body /> : <Empty title={`There is no view called “${named}”`} />}</Around>
                </Contained>
            </main>
            <UploadDialog />
            <Contact />
        </>
    );
}
