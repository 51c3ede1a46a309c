import { describeRange, RANGES } from '../format/time';
import { Popover } from './inputs';

interface Props {
    label: string;
    from: string | undefined;
    until: string | undefined;
    onChange: (from: string, until: string) => void;
}

export function RangePicker({ label, from, until, onChange }: Props) {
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
                    {RANGES.map(([start, title]) => (
                        <button class="quiet" onClick={() => choose(start, '')}>
                            {title}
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
                    <p class="note">Such as now-30m, 2026-01-31T09:00:00Z or Unix seconds.</p>
                    <button class="primary">Apply</button>
                </form>
            </div>
        );
    };
    return (
        <Popover label={label} title={describeRange(from, until)} icon="clock">
            {menu}
        </Popover>
    );
}
