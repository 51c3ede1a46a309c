/* Asks what the collector must know about some files, sends them, and says how each fared. */
import { useLayoutEffect, useState } from 'preact/hooks';

import { asError } from '../api/client';
import { refresh } from '../api/use_query';
import { Link } from '../parts/link';
import { here, type Place } from '../state/place';
import { parseSelector } from '../state/selector';
import { useCan } from '../state/session';
import { isDebugFile, placeOf, placeOfAll, sendItem, untilReadable, type Item, type Sent } from './upload_files';

type Outcome = Sent | Error;

const isSent = (outcome: Outcome | undefined): outcome is Sent => outcome !== undefined && !(outcome instanceof Error);

/** A minidump is mostly named by a random id. */
function serviceFor({ file, kind }: Item): string {
    const chosen = parseSelector(here({}).selector)?.find(
        each => each.name === 'service_name' && each.operator === '=',
    );
    return (kind === 'minidump' && chosen?.value) || file.name.split('.')[0] || file.name;
}

/** What the names share, without the number or date that tells them apart. */
function sharedName([first = '', ...others]: string[]): string {
    let length = first.length;
    while (others.some(other => !other.startsWith(first.slice(0, length)))) length--;
    return length === first.length ? first : first.slice(0, length).replace(/([-_ ]t?)?[-_ \d]*$/, '') || first;
}

function Result({ outcome }: { outcome: Outcome }) {
    if (!isSent(outcome))
        return (
            <p class="bad" role="alert">
                {outcome.message}
            </p>
        );
    const { summary, warnings, receipt } = outcome;
    return (
        <>
            {receipt?.id ? <Link to={placeOf(receipt)}>{summary}</Link> : <span>{summary}</span>}
            {warnings.map(warning => (
                <p class="note warning">{warning}</p>
            ))}
        </>
    );
}

function CountersQuestion({ answer, onAnswer }: { answer?: boolean; onAnswer: (cumulative: boolean) => void }) {
    const choice = (cumulative: boolean, text: string) => (
        <label class="check">
            <input
                type="radio"
                name="counters"
                required
                checked={answer === cumulative}
                onChange={() => onAnswer(cumulative)}
            />
            {text}
        </label>
    );
    return (
        <fieldset>
            <legend>Such profiles count from the start of their process. What should count?</legend>
            {choice(true, 'The growth from one file to the next: they are from one process')}
            {choice(false, 'All of each file: each is from a process of its own')}
        </fieldset>
    );
}

interface Props {
    items: Item[];
    /** Debug files are sent without asking, unless there is something to ask. */
    isEager: boolean;
    /** `isAllSaid` if the dialog has nothing to add to that view. */
    show: (place: Place, isAllSaid: boolean) => void;
    close: () => void;
}

export function UploadForm({ items, isEager, show, close }: Props) {
    const [mayUpload, maySendSymbols] = [useCan('upload'), useCan('symbols')];
    const isAllowed = (item: Item) => (isDebugFile(item) ? maySendSymbols : mayUpload);
    const recordings = items.filter(item => isAllowed(item) && !isDebugFile(item));
    const counters = recordings.flatMap(item => item.counters?.kind ?? []);

    const [services, setServices] = useState(() => new Map(recordings.map(item => [item, serviceFor(item)])));
    const [service, setService] = useState(() => sharedName([...services.values()]));
    const [wantsOneService, setOneService] = useState(false);
    /* Added up, several of a kind may count the same thing many times. */
    const mayRepeat = new Set(counters).size < counters.length;
    const [cumulative, setCumulative] = useState<boolean>();
    const [release, setRelease] = useState('');
    const [outcomes, setOutcomes] = useState(new Map<Item, Outcome>());
    const [busy, setBusy] = useState(false);
    const hasOneService = wantsOneService || cumulative === true || recordings.length === 1;
    const left = items.filter(item => isAllowed(item) && !isSent(outcomes.get(item)));

    const upload = async () => {
        setBusy(true);
        const done = new Map(outcomes);
        for (const item of left) {
            const own = (hasOneService ? service : (services.get(item) ?? '')).trim();
            const choices = { service: own, cumulative, release: release.trim() };
            done.set(item, await sendItem(item, choices).catch(asError));
            setOutcomes(new Map(done));
        }
        const sent = [...done.values()].filter(isSent);
        const receipts = sent.flatMap(({ receipt }) => (receipt?.id ? receipt : []));
        if (receipts.length) await untilReadable(receipts.at(-1)!);
        setBusy(false);
        refresh();
        const isAllSaid = items.length === 1 && !sent[0]?.warnings.length && !receipts[0]?.duplicate;
        if (receipts.length) show(placeOfAll(receipts, cumulative === true), isAllSaid);
    };
    useLayoutEffect(() => void (isEager && items.every(({ kind }) => kind === 'symbols') && upload()), []);

    const field = (value: string, onInput: (text: string) => void, label?: string) => (
        <input
            aria-label={label}
            value={value}
            autocomplete="off"
            onInput={event => onInput(event.currentTarget.value)}
        />
    );
    const row = (item: Item) => (
        <li>
            <b>{[item.file.name, item.script?.name].filter(Boolean).join(' with ')}</b>
            {!hasOneService &&
                services.has(item) &&
                left.includes(item) &&
                field(
                    services.get(item)!,
                    text => setServices(new Map(services).set(item, text)),
                    `Service of ${item.file.name}`,
                )}
            {isDebugFile(item) && !outcomes.has(item) && <span class="note">Symbols</span>}
            {outcomes.has(item) && <Result outcome={outcomes.get(item)!} />}
            {!isAllowed(item) && (
                <p class="bad">Sending it needs the scope “{isDebugFile(item) ? 'symbols' : 'upload'}”.</p>
            )}
        </li>
    );
    const asks = left.some(item => !isDebugFile(item));
    return (
        <form
            ref={focusFirst}
            onSubmit={event => {
                event.preventDefault();
                void upload();
            }}
        >
            {asks && !hasOneService && <p class="note">Each profile goes to its own service.</p>}
            <ul class="files">{items.map(row)}</ul>
            {mayRepeat && left.some(item => item.counters) && (
                <CountersQuestion answer={cumulative} onAnswer={setCumulative} />
            )}
            {left.filter(item => services.has(item)).length > 1 && !cumulative && (
                <label class="check">
                    <input type="checkbox" checked={wantsOneService} onChange={() => setOneService(!wantsOneService)} />
                    One service for all
                </label>
            )}
            {asks && hasOneService && <label>Service {field(service, setService)}</label>}
            {left.some(({ kind }) => kind === 'map') && (
                <label>Release, unless the map has a debug id {field(release, setRelease)}</label>
            )}
            <div class="row">
                {(busy || left.length > 0) && (
                    <button class="primary" disabled={busy}>
                        {busy ? 'Uploading…' : 'Upload'}
                    </button>
                )}
                <button type="button" onClick={close}>
                    Close
                </button>
            </div>
        </form>
    );
}

function focusFirst(form: HTMLFormElement | null): void {
    queueMicrotask(() => form?.querySelector<HTMLElement>('input, button')?.focus());
}
