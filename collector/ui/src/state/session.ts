/* Who is signed in, and what they may do.
 *
 * One load of the page serves one user. When they leave, their requests are cancelled and their addresses disowned, and
 * the page is loaded again before it shows anything to the next. So no store or dialog needs to be emptied. */
import type { Session } from '../api/replies';
import { claimAddress, disownAddresses } from './place';
import { Kept } from './storage';
import { Store, useStore } from './store';

export type Scope = 'read' | 'upload' | 'symbols' | 'triage' | 'admin';

export const token = new Kept('sessionStorage', 'stackwell.token');
/** Whom this tab served last. It outlasts a token that has expired, so that the same tenant gets its view back. */
const lastUser = new Kept('sessionStorage', 'stackwell.user');

/** Undefined until the collector has said. */
export const session = new Store<Session | undefined>(undefined);

/** What stands in place of the views: the form for a token, word that a proxy's sign-in has ended, or nothing. */
export const gate = new Store<'token' | 'proxy' | 'loading' | undefined>(undefined);

const stay = new AbortController();
/** Aborted once this load's user has left. */
export const hasLeft: AbortSignal = stay.signal;

function loadAgain(): void {
    stay.abort();
    gate.set('loading');
    location.reload();
}

/* Back can revive an earlier load of the page, whose user may have left since. */
addEventListener('pageshow', event => event.persisted && loadAgain());

/** Takes the collector's word on who is asking. */
export function recognise(said: Session): void {
    const user = JSON.stringify([said.tenant, said.user]);
    const isAnother = (lastUser.get() ?? user) !== user;
    lastUser.set(user);
    if (isAnother) disownAddresses();
    if (isAnother || hasLeft.aborted) return loadAgain();
    claimAddress();
    if (JSON.stringify(said) !== JSON.stringify(session.value)) session.set(said);
    gate.set(undefined);
}

/** The collector no longer knows, or never knew, who is asking. */
export function shutOut(): void {
    if (gate.value) return;
    if (session.value) stay.abort();
    gate.set(session.value?.user ? 'proxy' : 'token');
}

/** It needs no answer from the collector. */
export function signOut(): void {
    token.set(null);
    lastUser.set(null);
    stay.abort();
    gate.set('token');
    claimAddress();
    disownAddresses();
}

/** Whether to offer an action that needs this scope. It costs no request. */
export function useCan(scope: Scope): boolean {
    const scopes = useStore(session)?.scopes ?? [];
    return scopes.includes(scope) || ((scope === 'symbols' || scope === 'triage') && scopes.includes('admin'));
}
