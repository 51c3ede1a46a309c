/* Who is signed in, and what they may do. */
import type { Session } from '../api/replies';
import { Store, useStore } from './store';

export type Scope = 'read' | 'upload' | 'symbols' | 'triage' | 'admin';

/** Undefined until the collector has said. */
export const session = new Store<Session | undefined>(undefined);

/** Whether to offer an action that needs this scope. It costs no request. */
export function useCan(scope: Scope): boolean {
    const scopes = useStore(session)?.scopes ?? [];
    return scopes.includes(scope) || ((scope === 'symbols' || scope === 'triage') && scopes.includes('admin'));
}
