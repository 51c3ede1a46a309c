import { describeRange, RANGES } from '../format/time';
import { Popover } from './inputs';

interface Props {
    label: string;
    /** Shown in place of the range. */
    title?: string;
    from: string | undefined;
    until: string | undefined;
    onChange: (from: string, until: string) => void;
}

export function RangePicker({ label, title, from, until, onChange }: Props) {
    const menu = (close: () => void) => {
        const choose = (start: string, end: string) => {
            onChange(start, end === 'now' ? '' : end);
            close();
        };
        const submit = (event: Event) => {
            event.preventDefault();
            const form = new FormData(event.currentTarget as HTMLFormElement);
            choose((form.get('from') as string).trim(), (form.get('until') as string).trim());
        };
        return (
            <div class="ranges">
                <div>
                    {RANGES.map(([start, name]) => (
                        <button class="quiet" onClick={() => choose(start, '')}>
                            {name}
                        </button>
                    ))}
                </div>
                <form onSubmit={submit}>
                    <label>
                        From <input name="from" defaultValue={from ?? 'now-1h'} spellcheck={false} />
                    </label>
                    <label>
                        Until <input name="until" defaultValue={until ?? 'now'} spellcheck={false} />
                    </label>
                    <p class="note">Such as now-30m, Unix seconds, or 2026-01-31T09:00:00Z.</p>
                    <button class="primary">Apply</button>
                </form>
            </div>
        );
    };
    return (
        <Popover label={label} title={title ?? describeRange(from, until)} icon="clock">
            {menu}
        </Popover>
    );
}
