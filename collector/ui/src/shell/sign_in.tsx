import { useState } from 'preact/hooks';

import { ApiError, asError, get, needsSignIn, token } from '../api/client';
import type { Session } from '../api/replies';
import { refresh } from '../api/use_query';
import './sign_in.css';

const REFUSED = 'The collector does not know this token.';

/** Keeps the token if it may read, and otherwise says why not. */
async function tryToken(text: string): Promise<string | undefined> {
    if (!/^[ -~]+$/.test(text)) return REFUSED;
    token.set(text);
    const problem = await get<Session>('session', {}).then(
        ({ scopes }) => (scopes.includes('read') ? undefined : 'The dashboard needs a token with the scope “read”.'),
        (thrown: unknown) => (thrown instanceof ApiError && thrown.status === 401 ? REFUSED : asError(thrown).message),
    );
    if (problem) token.set(null);
    return problem;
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
    const submit = async (event: Event) => {
        event.preventDefault();
        const found = await tryToken(
            (new FormData(event.currentTarget as HTMLFormElement).get('token') as string).trim(),
        );
        setProblem(found);
        if (found) return;
        needsSignIn.set(false);
        refresh();
    };
    return (
        <main class="sign-in">
            <form class="panel" onSubmit={event => void submit(event)}>
                <h1 class="brand">
                    <img src="assets/icon.svg" alt="" />
                    Stackwell
                </h1>
                <label>
                    Token <input name="token" type="password" required autofocus autocomplete="current-password" />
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
