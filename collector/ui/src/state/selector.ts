/* Reads and writes selectors, as docs/reference/queries.md defines them. The collector judges their validity. */

export interface Matcher {
    name: string;
    operator: string;
    value: string;
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + '`[^`]*`';
const MATCHER = String.raw`\s*([\w.:/-]+|${QUOTED})\s*(=~|!~|!=|=)\s*(${QUOTED})\s*(?:,|$)`;
const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

export function unquote(text: string): string {
    if (text.startsWith('`')) return text.slice(1, -1);
    if (!/^["']/.test(text)) return text;
    return text
        .slice(1, -1)
        .replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U000[\da-fA-F]{5}|.)/gs, (_, code: string) =>
            code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
        );
}

export const quoteName = (name: string): string => (/^[\w.:/-]+$/.test(name) ? name : JSON.stringify(name));

/** Undefined if the text is not a list of matchers. */
export function parseSelector(selector = ''): Matcher[] | undefined {
    const text = selector
        .trim()
        .replace(/^\{(.*)\}$/s, '$1')
        .trim();
    const pattern = new RegExp(MATCHER, 'sy');
    const matchers = [];
    while (pattern.lastIndex < text.length) {
        const found = pattern.exec(text);
        if (!found) return undefined;
        matchers.push({ name: unquote(found[1]!), operator: found[2]!, value: unquote(found[3]!) });
    }
    return matchers;
}

/** A matcher as a person types it. */
export interface Draft extends Matcher {
    /** Its value has both its quotes, so it is meant as it stands. */
    isQuoted: boolean;
}

const DRAFT_HEAD = String.raw`\s*([\w.:/-]+|${QUOTED})\s*(=~|!~|!=|=)`;
const DRAFT = String.raw`\s*(${QUOTED}|[^=!]+?)\s*(=~|!~|!=|=)\s*(?:(${QUOTED})|["']?(.*?))\s*(?:,(?=${DRAFT_HEAD})|,?\s*$)`;

/** Like parseSelector, but values need no quotes: a comma ends one only if another matcher follows. */
export function parseDrafts(typed: string): Draft[] {
    const text = typed.trim().replace(/^\{(.*?)\}?$/s, '$1');
    return [...text.matchAll(new RegExp(DRAFT, 'gsy'))].map(([, name, operator, quoted, bare]) => ({
        name: unquote(name!),
        operator: operator!,
        value: quoted ? unquote(quoted) : bare!,
        isQuoted: Boolean(quoted),
    }));
}

/** As one would type it: in quotes only if it needs them. */
export const formatDraft = (matcher: Matcher): string =>
    /^[^\s"'`~,][^,\n]*(?<!\s)$/.test(matcher.value)
        ? quoteName(matcher.name) + matcher.operator + matcher.value
        : formatMatcher(matcher);

export const formatMatcher = ({ name, operator, value }: Matcher): string =>
    quoteName(name) + operator + JSON.stringify(value);

export const formatSelector = (matchers: Matcher[]): string =>
    matchers.length ? `{${matchers.map(formatMatcher).join(',')}}` : '';

/** The selector, with this matcher in place of any on the same name. */
export function withMatcher(selector: string | undefined, matcher: Matcher): string {
    return formatSelector([...(parseSelector(selector) ?? []).filter(({ name }) => name !== matcher.name), matcher]);
}

/** The one service that a selector names, if it does. */
export const serviceOf = (selector: string | undefined): string | undefined =>
    parseSelector(selector)?.find(({ name, operator }) => name === 'service_name' && operator === '=')?.value;

export function withLabels(selector: string | undefined, labels: Record<string, string>): string {
    return Object.entries(labels).reduce(
        (text, [name, value]) => withMatcher(text, { name, operator: '=', value }),
        selector ?? '',
    );
}

/** A regular expression that matches only this text. */
export const asPattern = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

export function oneOf(name: string, values: string[]): Matcher {
    if (values.length === 1) return { name, operator: '=', value: values[0]! };
    return { name, operator: '=~', value: values.map(asPattern).join('|') };
}

/** A name as `group_by` takes it. */
export const groupName = (name: string | undefined): string | undefined => (name?.includes(',') ? `"${name}"` : name);
