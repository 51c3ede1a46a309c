/* Edits a selector as a row of matchers. What is typed is completed from the labels and values that the others leave. */
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';

import { useSuggestions, type Suggestion, type Suggestions } from '../api/suggestions';
import type { Query } from '../api/use_query';
import { count } from '../format/units';
import {
    asPattern,
    formatDraft,
    formatMatcher,
    formatSelector,
    parseDrafts,
    parseSelector,
    quoteName,
    type Matcher,
} from '../state/selector';
import { Icon, IconButton } from './icon';
import { keepInView } from './inputs';
import { LongName } from './long_name';

interface Props {
    label: string;
    selector: string | undefined;
    /** A selector that applies as well, and narrows what is suggested. */
    within?: string;
    from: string | undefined;
    until: string | undefined;
    onChange: (selector: string) => void;
}

const wordOf = ({ name, value }: Suggestion) => value ?? name;
const keyOf = ({ name, value }: Suggestion) => JSON.stringify([name, value]);
const isPattern = (operator = '') => operator.endsWith('~');

function footnote({ data, error, loading }: Query<Suggestions>, draft: Matcher | undefined): string {
    if (error) return `${error.message} A value in quotes is applied as it is.`;
    if (loading || !data) return 'Searching…';
    if (data.count > data.shown.length)
        return `${count(data.shown.length)} of ${count(data.count)}. Type any part of the one you want.`;
    if (isPattern(draft?.operator)) return 'Enter applies the regular expression.';
    if (!data.count) return `Nothing in this range matches.${draft ? ' Enter applies what you typed.' : ''}`;
    return draft ? 'A value in quotes is applied as it is.' : 'Operators: =  !=  =~  !~';
}

export function SelectorInput({ label, selector, within, from, until, onChange }: Props) {
    const [text, setText] = useState('');
    const [open, setOpen] = useState(false);
    const [chosen, setChosen] = useState<string>();
    /* A chip stays in force while it is edited. */
    const [edited, setEdited] = useState<string>();
    /* Enter was pressed, and what it means depends on suggestions that have yet to come. */
    const [isEntering, setEntering] = useState(false);
    const input = useRef<HTMLInputElement>(null);
    const listId = useId();

    const parsed = parseSelector(selector);
    const matchers = parsed ?? [];
    const isEdited = (matcher: Matcher) => formatMatcher(matcher) === edited;
    const drafts = parseDrafts(text);
    const draft = drafts.at(-1);
    const context = [...(parseSelector(within) ?? []), ...matchers.filter(matcher => !isEdited(matcher))];
    const query = useSuggestions(open || isEntering ? text.trim() : undefined, draft, name => ({
        selector: formatSelector(context.filter(matcher => matcher.name !== name)),
        from,
        until,
    }));
    const typed = draft?.value ?? text.trim();
    const stillFits = (old: Suggestion) =>
        (!draft || (old.name === draft.name && old.operator === draft.operator)) &&
        wordOf(old).toLowerCase().includes(typed.toLowerCase());
    const suggestions = query.data?.shown.filter(suggestion => !query.loading || stillFits(suggestion)) ?? [];
    const active = suggestions.findIndex(suggestion => keyOf(suggestion) === chosen);

    const type = (next: string) => {
        setText(next);
        setChosen(undefined);
        setEntering(false);
        setOpen(true);
    };
    const finish = () => {
        type('');
        setEdited(undefined);
        setOpen(false);
    };
    const add = (added: Matcher[]) => {
        const isReplaced = (old: Matcher) =>
            added.some(each => each.name === old.name && each.operator === '=' && old.operator === '=');
        const next = matchers.flatMap(old => (isEdited(old) ? added : isReplaced(old) ? [] : [old]));
        onChange(formatSelector(matchers.some(isEdited) ? next : [...next, ...added]));
        finish();
    };
    const accept = ({ name, operator = '=', value }: Suggestion) => {
        if (value === undefined) return type(`${quoteName(name)}=`);
        add([...drafts.slice(0, -1), { name, operator, value: isPattern(operator) ? asPattern(value) : value }]);
    };
    const edit = (key: string, draftText: string) => {
        setEdited(key);
        type(draftText);
        input.current?.focus();
    };
    const editMatcher = (matcher: Matcher) => edit(formatMatcher(matcher), formatDraft(matcher));

    /* A part of one name stands for that name. A part of several is never applied: the first of them is offered. */
    useLayoutEffect(() => {
        if (!isEntering || query.loading) return;
        setEntering(false);
        const meant =
            query.data?.count === 1 ? suggestions[0] : suggestions.find(suggestion => wordOf(suggestion) === typed);
        if (meant) accept(meant);
        else if (suggestions[0]) setChosen(keyOf(suggestions[0]));
        else if (draft && query.data) add(drafts);
    }, [isEntering, query.loading]);

    const enter = () => {
        if (suggestions[active]) return accept(suggestions[active]);
        if (draft && (draft.isQuoted || isPattern(draft.operator))) return add(drafts);
        if (!text.trim()) return edited === undefined ? undefined : add([]);
        setOpen(true);
        setEntering(true);
    };
    const onKeyDown = (event: KeyboardEvent) => {
        if (event.isComposing) return;
        const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
        if (step) {
            event.preventDefault();
            setOpen(true);
            const next = suggestions[Math.max(0, active + step)];
            if (next) setChosen(keyOf(next));
        } else if (event.key === 'Enter') {
            enter();
        } else if (event.key === 'Escape') {
            if (!open) input.current?.blur();
            finish();
        } else if (event.key === 'Backspace' && !text && !event.repeat && matchers.length) {
            event.preventDefault();
            if (edited === undefined) editMatcher(matchers.at(-1)!);
            else add([]);
        }
    };

    const chip = (title: string, onEdit: () => void, rest: string, content = <>{title}</>) => (
        <span class={title === edited ? 'chip edited' : 'chip'} key={title}>
            <button class="quiet" title={`Edit ${title}`} onClick={onEdit}>
                {content}
            </button>
            <IconButton icon="close" title={`Remove ${title}`} onClick={() => onChange(rest)} />
        </span>
    );
    return (
        <div class="selector">
            <Icon name="filter" />
            {matchers.map(matcher =>
                chip(
                    formatMatcher(matcher),
                    () => editMatcher(matcher),
                    formatSelector(matchers.filter(other => other !== matcher)),
                    <>
                        <span class="note">
                            {matcher.name} {matcher.operator}
                        </span>{' '}
                        <LongName name={matcher.value || '""'} />
                    </>,
                ),
            )}
            {!parsed && chip(selector!, () => edit(selector!, selector!), '')}
            <input
                ref={input}
                value={text}
                role="combobox"
                aria-label={label}
                aria-expanded={open}
                aria-controls={listId}
                aria-activedescendant={active < 0 ? undefined : `${listId}-${active}`}
                placeholder={matchers.length ? 'Add a label' : 'Find a service, or filter by label: zone=eu'}
                spellcheck={false}
                autocomplete="off"
                onKeyDown={onKeyDown}
                onInput={event => type(event.currentTarget.value)}
                onFocus={() => setOpen(true)}
                onClick={() => setOpen(true)}
                onBlur={() => setOpen(false)}
            />
            {open && (
                <ul
                    class="menu"
                    role="listbox"
                    id={listId}
                    ref={keepInView}
                    tabIndex={-1}
                    aria-busy={query.loading}
                    onMouseDown={event => event.preventDefault()}
                >
                    {suggestions.map((suggestion, position) => (
                        <li
                            key={keyOf(suggestion)}
                            role="option"
                            id={`${listId}-${position}`}
                            aria-selected={position === active}
                            ref={item => void (position === active && item?.scrollIntoView({ block: 'nearest' }))}
                            onClick={() => accept(suggestion)}
                        >
                            {!draft && suggestion.value && <span class="note">{suggestion.name} = </span>}
                            {wordOf(suggestion)}
                        </li>
                    ))}
                    <li class="note" role="presentation">
                        {footnote(query, draft)}
                    </li>
                </ul>
            )}
        </div>
    );
}
