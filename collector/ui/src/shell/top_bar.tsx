/* The links to the views, who is signed in, and what can be done from any view. */
import { requestsInFlight } from '../api/use_query';
import { IconButton } from '../parts/icon';
import { Link } from '../parts/link';
import { inView } from '../state/place';
import { session, signOut, token } from '../state/session';
import { useStore } from '../state/store';
import { toggleTheme, useTheme } from '../state/theme';
import { CopyLink } from './copy_link';
import { Keys } from './keys';
import { chooseFiles, useCanSendFiles } from './upload';

interface Tab {
    name?: string;
    title: string;
}

function User() {
    const said = useStore(session);
    return (
        <>
            {(said?.tokens || said?.user) && (
                <span class="note" aria-label="Tenant" title={said.tenant}>
                    {said.tenant}
                </span>
            )}
            {said?.user && (
                <span class="note" aria-label="Signed in as" title={said.user}>
                    {said.user}
                </span>
            )}
            {token.get() && (
                <button class="quiet" onClick={signOut}>
                    Sign out
                </button>
            )}
        </>
    );
}

const Progress = () => <div class="progress" data-active={useStore(requestsInFlight) > 0} />;

export function TopBar({ views, current, hasRange }: { views: Tab[]; current?: Tab; hasRange: boolean }) {
    const theme = useTheme();
    const maySend = useCanSendFiles();
    return (
        <header class="top-bar">
            <Link to={{}} class="brand">
                <img src="assets/icon.svg" alt="" />
                Stackwell
            </Link>
            <nav aria-label="Views">
                {views.map(view => (
                    <Link key={view.title} to={inView(view.name)} aria-current={view === current ? 'page' : undefined}>
                        {view.title}
                    </Link>
                ))}
            </nav>
            <User />
            {maySend && <IconButton icon="upload" title="Upload a profile" onClick={chooseFiles} />}
            <CopyLink hasRange={hasRange} />
            <Keys views={views.map(({ name }) => name)} />
            <IconButton
                icon={theme === 'dark' ? 'sun' : 'moon'}
                onClick={toggleTheme}
                title={`Switch to the ${theme === 'dark' ? 'light' : 'dark'} theme`}
            />
            <Progress />
        </header>
    );
}
