import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import { asError } from '../api/client';
import type { Session } from '../api/replies';
import { exchange, statusOf } from '../api/transport';
import { recognise, token } from '../state/session';
import './sign_in.css';

const REFUSED = 'The collector does not know this token.';
const PATIENCE_MS = 30_000;

/** Signs in if the token may read, and otherwise says why not. */
async function tryToken(text: string): Promise<string | undefined> {
    if (!/^[ -~]+$/.test(text)) return REFUSED;
    try {
        const request = { headers: { Authorization: `Bearer ${text}` }, signal: AbortSignal.timeout(PATIENCE_MS) };
        const said = (await (await exchange('session', {}, request)).json()) as Session;
        if (!said.scopes.includes('read')) return 'The dashboard needs a token with the scope “read”.';
        token.set(text);
        recognise(said);
        return undefined;
    } catch (thrown) {
        return statusOf(thrown) === 401 ? REFUSED : asError(thrown).message;
    }
}

/** Loading the page again takes the user through the proxy's own sign-in. */
export const SignInEnded = () => (
    <main class="sign-in">
        <div class="panel">
            <p role="alert">Your sign-in has ended.</p>
            <button onClick={() => location.reload()}>Sign in again</button>
        </div>
    </main>
);

export function SignIn() {
    const [problem, setProblem] = useState(token.get() ? 'The collector no longer accepts your token.' : undefined);
    const field = useRef<HTMLInputElement>(null);
    useLayoutEffect(() => field.current?.focus(), []);
    const submit = async (event: Event) => {
        event.preventDefault();
        setProblem(await tryToken(field.current!.value.trim()));
    };
    return (
        <main class="sign-in">
            <form class="panel" onSubmit={event => void submit(event)}>
                <h1 class="brand">
                    <img src="assets/icon.svg" alt="" />
                    Stackwell
                </h1>
                <label>
                    Token <input ref={field} name="token" type="password" required autocomplete="current-password" />
                </label>
                {problem && (
                    <p class="bad" role="alert">
                        {problem}
                    </p>
                )}
                <button class="primary">Sign in</button>
                <p class="note">
                    <code>stackwell token</code> makes one. It is kept until this tab closes.
                </p>
            </form>
        </main>
    );
}
