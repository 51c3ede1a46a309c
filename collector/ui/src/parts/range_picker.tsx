/* Chooses a range of time: one that ends now, or one that is typed or picked in the reader's zone. */
import { useRef, useState } from 'preact/hooks';

import { asError } from '../api/client';
import { readLocal, writeLocal, ZONE } from '../format/local_time';
import { describeRange, fixedSeconds, fixTime, RANGES } from '../format/time';
import { IconButton } from './icon';
import { Popover } from './inputs';

interface Range {
    from: string | undefined;
    until: string | undefined;
    onChange: (from: string, until: string) => void;
}

const secondsAt = (time: string) => fixedSeconds(fixTime(time));
const asTyped = (time: string) => (fixedSeconds(time) > 0 ? writeLocal(fixedSeconds(time)) : time);

/** What was typed, as the address holds it. A time that was left alone keeps its fractions of a second. */
function timeOf(typed: string, before: string, near: number): string {
    const text = typed.trim();
    if (text === asTyped(before)) return before;
    const seconds = readLocal(text, near);
    if (seconds !== undefined) return new Date(seconds * 1000).toISOString().replace('.000', '');
    if (/^\d+(\.\d+)?$/.test(text) || fixTime(text) !== text) return text;
    throw new Error(`“${text}” is no time.`);
}

function TimeField({ label, text, onText }: { label: string; text: string; onText: (text: string) => void }) {
    const calendar = useRef<HTMLInputElement>(null);
    const pick = () => {
        const written = /^\d{4}-\S+ \d\d:\d\d/.exec(text)?.[0] ?? writeLocal(secondsAt(text) || secondsAt('now'));
        calendar.current!.value = written.slice(0, 16).replace(' ', 'T');
        calendar.current!.showPicker();
    };
    return (
        <div class="time">
            <label>
                {label}
                <input
                    value={text}
                    spellcheck={false}
                    autocomplete="off"
                    onInput={event => onText(event.currentTarget.value)}
                />
            </label>
            <input
                ref={calendar}
                type="datetime-local"
                tabIndex={-1}
                aria-hidden="true"
                onInput={({ currentTarget: { value } }) => value && onText(value.replace('T', ' '))}
            />
            <IconButton icon="calendar" title={`Pick the ${label === 'From' ? 'start' : 'end'}`} onClick={pick} />
        </div>
    );
}

function RangeForm({ from = 'now-1h', until = 'now', onChange }: Range) {
    const [first, setFirst] = useState(asTyped(from));
    const [last, setLast] = useState(asTyped(until));
    const [problem, setProblem] = useState('');
    const submit = (event: Event) => {
        event.preventDefault();
        try {
            const start = timeOf(first, from, fixedSeconds(from) || secondsAt('now'));
            const end = timeOf(last.trim() || 'now', until, fixedSeconds(start) || secondsAt('now'));
            if (secondsAt(start) >= secondsAt(end)) setProblem('The range must start before it ends.');
            else onChange(start, end === 'now' ? '' : end);
        } catch (thrown) {
            setProblem(asError(thrown).message);
        }
    };
    return (
        <form noValidate onSubmit={submit}>
            <TimeField label="From" text={first} onText={setFirst} />
            <TimeField label="Until" text={last} onText={setLast} />
            <p class="note">Such as now-30m, 14:30 or 2026-01-31 09:00. Your zone is {ZONE}.</p>
            {problem && (
                <p class="bad" role="alert">
                    {problem}
                </p>
            )}
            <button class="primary">Apply</button>
        </form>
    );
}

interface Props extends Range {
    label: string;
    /** Shown in place of the range. */
    title?: string;
    /** The name of a choice that gives no range at all. */
    unset?: string;
}

export function RangePicker({ label, title, unset, from, until, onChange }: Props) {
    const menu = (close: () => void) => {
        const choose = (start: string, end: string) => {
            onChange(start, end);
            close();
        };
        return (
            <div class="ranges">
                <div>
                    {[...(unset ? [['', unset] as const] : []), ...RANGES].map(([start, name]) => (
                        <button class="quiet" onClick={() => choose(start, '')}>
                            {name}
                        </button>
                    ))}
                </div>
                <RangeForm from={from} until={until} onChange={choose} />
            </div>
        );
    };
    return (
        <Popover label={label} title={title ?? describeRange(from, until)} icon="clock">
            {menu}
        </Popover>
    );
}
