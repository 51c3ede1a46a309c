import { Icon } from '../../parts/icon';
import { useRefreshing } from '../../shell/selection_bar';
import { chooseFiles } from '../../shell/upload';
import { session, useCan } from '../../state/session';
import { useStore } from '../../state/store';

/** What a collector with no data shows, until some arrives. */
export function Welcome() {
    useRefreshing(true, 3000);
    const mayUpload = useCan('upload');
    const server = new URL('.', location.href).href.replace(/\/$/, '');
    const needsToken = useStore(session)?.tokens;
    const options = `--server ${server}${needsToken ? ' --token "$TOKEN"' : ''} --service my-app`;
    const header = needsToken ? ' -H "Authorization: Bearer $TOKEN"' : '';
    const ways = [
        ['Profile a program, unmodified', `stackwell run ${options} -- ./my-app`],
        ['Send a file that you have', `stackwell push cpu.pprof ${options}`],
        ['Or with curl', `curl${header} --data-binary @cpu.pprof '${server}/v1/ingest?service=my-app'`],
    ];
    return (
        <div class="welcome">
            <h1>Send your first profile</h1>
            <p class="note">This collector holds nothing yet. The page changes as soon as something arrives.</p>
            {mayUpload && (
                <button class="drop-zone" onClick={chooseFiles}>
                    <Icon name="upload" />
                    <b>Drop a profile here, or choose a file</b>
                    <span class="note">
                        pprof, perf, folded stacks, JFR, Perfetto, and Chrome, Firefox, Safari and V8 profiles, among
                        others
                    </span>
                </button>
            )}
            {ways.map(([title, command]) => (
                <>
                    <h3>{title}</h3>
                    <pre>{command}</pre>
                </>
            ))}
            {needsToken && (
                <p class="note">
                    <code>$TOKEN</code> is a token with the scope “upload”.
                </p>
            )}
        </div>
    );
}
