/* Edits a selector as a row of matchers. What is typed is completed from the labels and values that the others leave. */
import { useId, useRef, useState } from 'preact/hooks';

import type { LabelNames, LabelValues } from '../api/replies';
import { useQuery } from '../api/use_query';
import { formatMatcher, formatSelector, parseSelector, quoteName, unquote, type Matcher } from '../state/selector';
import { Icon, IconButton } from './icon';

const SUGGESTIONS_MAX = 50;

interface Props {
    label: string;
    selector: string | undefined;
    /** A selector that applies as well, and narrows what is suggested. */
    within?: string;
    from: string | undefined;
    until: string | undefined;
    onChange: (selector: string) => void;
}

/** A matcher as far as it has been typed, with or without quotes. Undefined until it has an operator. */
function readDraft(text: string): Matcher | undefined {
    const found = /^\s*("(?:[^"\\]|\\.)*"|[^=!]+?)\s*(=~|!~|!=|=)\s*"?(.*?)"?$/s.exec(text);
    return found ? { name: unquote(found[1]!), operator: found[2]!, value: found[3]! } : undefined;
}

export function SelectorInput({ label, selector, within, from, until, onChange }: Props) {
    const [text, setText] = useState('');
    const [open, setOpen] = useState(false);
    const [active, setActive] = useState(-1);
    const input = useRef<HTMLInputElement>(null);
    const listId = useId();

    const parsed = parseSelector(selector);
    const matchers = parsed ?? [];
    const draft = readDraft(text);
    const context = [...(parseSelector(within) ?? []), ...matchers];
    const others = { selector: formatSelector(context.filter(({ name }) => name !== draft?.name)), from, until };
    const names = useQuery<LabelNames>('labels', open && !draft ? others : undefined);
    const values = useQuery<LabelValues>(
        `labels/${encodeURIComponent(draft?.name ?? '')}/values`,
        open && draft ? { ...others, limit: 10_000 } : undefined,
    );
    const known = draft ? values.data?.values : names.data && [...names.data.labels, ...names.data.attributes];
    const typed = (draft?.value ?? text.trim()).toLowerCase();
    const suggestions = [...new Set(known)]
        .filter(word => word.toLowerCase().includes(typed))
        .slice(0, SUGGESTIONS_MAX);

    const type = (next: string) => {
        setText(next);
        setActive(-1);
        setOpen(true);
    };
    const add = (added: Matcher[]) => {
        const isReplaced = (old: Matcher) =>
            old.operator === '=' && added.some(({ name, operator }) => name === old.name && operator === '=');
        onChange(formatSelector([...matchers.filter(old => !isReplaced(old)), ...added]));
        type('');
        setOpen(false);
    };
    const accept = (word: string) => (draft ? add([{ ...draft, value: word }]) : type(`${quoteName(word)}=`));
    const remove = (matcher: Matcher) => onChange(formatSelector(matchers.filter(other => other !== matcher)));
    const edit = (matcher: Matcher) => {
        remove(matcher);
        type(formatMatcher(matcher));
        input.current?.focus();
    };
    const enter = () => {
        const whole = parseSelector(text);
        if (suggestions[active] !== undefined) accept(suggestions[active]);
        else if (whole?.length) add(whole);
        else if (draft) add([draft]);
        else if (text && suggestions[0] !== undefined) accept(suggestions[0]);
    };
    const onKeyDown = (event: KeyboardEvent) => {
        const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
        if (step) {
            event.preventDefault();
            setOpen(true);
            setActive(Math.max(0, Math.min(suggestions.length - 1, active + step)));
        } else if (event.key === 'Enter') {
            enter();
        } else if (event.key === 'Escape') {
            setOpen(false);
        } else if (event.key === 'Backspace' && !text && matchers.length) {
            event.preventDefault();
            edit(matchers.at(-1)!);
        }
    };

    const chip = (title: string, onEdit: () => void, onRemove: () => void, content = <>{title}</>) => (
        <span class="chip" key={title}>
            <button class="quiet" title={`Edit ${title}`} onClick={onEdit}>
                {content}
            </button>
            <IconButton icon="close" title={`Remove ${title}`} onClick={onRemove} />
        </span>
    );
    return (
        <div class="selector">
            <Icon name="filter" />
            {matchers.map(matcher =>
                chip(
                    formatMatcher(matcher),
                    () => edit(matcher),
                    () => remove(matcher),
                    <>
                        <span class="note">
                            {matcher.name} {matcher.operator}
                        </span>{' '}
                        {matcher.value || '""'}
                    </>,
                ),
            )}
            {!parsed &&
                chip(
                    selector!,
                    () => type(selector!),
                    () => onChange(''),
                )}
            <input
                ref={input}
                value={text}
                role="combobox"
                aria-label={label}
                aria-expanded={open}
                aria-controls={listId}
                aria-activedescendant={active < 0 ? undefined : `${listId}-${active}`}
                placeholder={matchers.length ? 'Add a label' : 'Filter by label, such as service_name=api'}
                spellcheck={false}
                autocomplete="off"
                onKeyDown={onKeyDown}
                onInput={event => type(event.currentTarget.value)}
                onFocus={() => setOpen(true)}
                onClick={() => setOpen(true)}
                onBlur={() => setOpen(false)}
            />
            {open && known && (
                <ul class="menu" role="listbox" id={listId} tabIndex={-1} onMouseDown={event => event.preventDefault()}>
                    {suggestions.map((word, position) => (
                        <li
                            role="option"
                            id={`${listId}-${position}`}
                            aria-selected={position === active}
                            ref={item => void (position === active && item?.scrollIntoView({ block: 'nearest' }))}
                            onClick={() => accept(word)}
                        >
                            {word}
                        </li>
                    ))}
                    <li class="note" role="presentation">
                        {!suggestions.length && 'Nothing in this range matches. '}
                        {draft ? 'Enter applies what you typed.' : 'Operators: =  !=  =~  !~'}
                    </li>
                </ul>
            )}
        </div>
    );
}
