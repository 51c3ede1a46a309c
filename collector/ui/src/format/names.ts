/* Functions and label sets as text. */
import type { Code, Labels } from '../api/replies';

const placedKey = ({ name, file = '', line = 0, column = 0 }: Code) => `${name} ${file}:${line}:${column}`;

/** Tells apart functions of one name, in the form that queries take. A name alone means all that have it. */
export const functionKey = (code: Code): string =>
    code.file === undefined && !code.line && !code.column ? code.name : placedKey(code);

/** The same, but a function without a place, such as a built-in one, is also told from its namesakes among `others`. */
export const keyAmong = (code: Code, others: Code[]): string =>
    others.some(other => other.name === code.name && functionKey(other) !== other.name)
        ? placedKey(code)
        : functionKey(code);

export const hasKey = (code: Code, key: string | undefined): boolean =>
    key !== undefined && key.startsWith(code.name) && (key === functionKey(code) || key === placedKey(code));

export const baseName = (path: string): string => path.replace(/^.*[/\\](?=.)/s, '');

export const placeOf = (file: string | null | undefined, line: number | null | undefined): string =>
    file ? baseName(file) + (line ? `:${line}` : '') : '';

const GO_FOLDERS = /^[\w.-]+(?:\/[\w.@~-]+)*\/(?=[\w-]+[.%])/;
const JAVA_PACKAGE = /^(?:[a-z][a-z\d_]*\.){2,}(?=[A-Z][\w$]*\.)/;

/** Without what says little and would take most of a narrow box. */
export const shortName = (name: string): string => name.replace(name.includes('/') ? GO_FOLDERS : JAVA_PACKAGE, '');

/** The package, namespace or class, so that related functions get one colour. */
export const familyOf = (name: string): string => /^(.+?)(?:::|\.\(|\.[^./]*$)/.exec(name.slice(0, 200))?.[1] ?? name;

export const groupTitle = (labels: Labels, whole = 'Total'): string =>
    Object.values(labels)
        .map(value => value || '(none)')
        .join(' · ') || whole;

/** FNV-1a. */
export function hashOf(text: string): number {
    let hash = 0x811c9dc5;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
    return hash >>> 0;
}

/** Finds a piece of a name in any case, or `/a regular expression/`. Undefined if there is nothing to look for. */
export function searchFor(text: string | undefined): ((name: string) => boolean) | undefined {
    if (!text) return undefined;
    try {
        const pattern = /^\/.+\/$/.test(text) ? new RegExp(text.slice(1, -1), 'i') : undefined;
        if (pattern) return name => pattern.test(name);
    } catch {
        // Half-typed, so it is taken as plain text.
    }
    const piece = text.toLowerCase();
    return name => name.toLowerCase().includes(piece);
}
