/* Deletes recordings, after showing what would go. Only a user who may delete is offered it. */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import { asError, get, remove, type Parameters } from '../../api/client';
import type { Header, Recordings } from '../../api/recordings';
import { refresh, type Query } from '../../api/use_query';
import { moment, secondsOf } from '../../format/time';
import { count, duration, plural } from '../../format/units';
import { Table, type Column } from '../../parts/table';
import { go, inView } from '../../state/place';
import { useCan } from '../../state/session';
import './deletion.css';

const PREVIEW_ROWS = 5;

const COLUMNS: Column<Header>[] = [
    { title: 'Start', kind: 'text', show: ({ start }) => moment(secondsOf(start)) },
    {
        title: 'Service',
        kind: 'name',
        show: ({ service_name, file_name }) => (
            <div class="wraps">
                {service_name} <span class="note">{file_name}</span>
            </div>
        ),
    },
    { title: 'Length', show: ({ duration_ns }) => duration(duration_ns || null) },
];

interface Plan {
    total: number;
    first: Header[];
    path: string;
    parameters: Parameters;
}

interface Props {
    /** Asked once, as the dialog opens: a refresh must not change what the user has agreed to. */
    plan: () => Promise<Plan>;
    onDeleted: () => void;
}

function Dialog({ plan, onDeleted, onClose }: Props & { onClose: () => void }) {
    const dialog = useRef<HTMLDialogElement>(null);
    const [{ data, error, loading }, setState] = useState<Query<Plan>>({ loading: true });
    const fail = (thrown: unknown) => setState(state => ({ ...state, error: asError(thrown), loading: false }));
    useLayoutEffect(() => {
        const shown = dialog.current!;
        shown.showModal();
        plan().then(made => setState({ data: made, loading: false }), fail);
        return () => shown.close();
    }, []);
    const carryOut = ({ path, parameters }: Plan) => {
        setState({ data, loading: true });
        remove(path, parameters).then(() => {
            onClose();
            onDeleted();
        }, fail);
    };
    return (
        <dialog ref={dialog} class="deletion" aria-label="Delete" aria-busy={loading} onCancel={onClose}>
            <h2>
                {data ? (data.total ? `Delete ${plural(data.total, 'recording')}?` : 'Nothing to delete') : 'Delete'}
            </h2>
            {data && data.total > 0 && (
                <>
                    <Table rows={data.first} columns={COLUMNS} />
                    {data.total > data.first.length && (
                        <p class="note">and {count(data.total - data.first.length)} more</p>
                    )}
                    <p>Their samples, timelines and crashes go too. This cannot be undone.</p>
                </>
            )}
            {error && (
                <p class="bad" role="alert">
                    {error.message}
                </p>
            )}
            <div class="row">
                <button onClick={onClose}>Cancel</button>
                <button class="danger" disabled={loading || !data?.total} onClick={() => data && carryOut(data)}>
                    Delete
                </button>
            </div>
        </dialog>
    );
}

function DeleteButton({ children, ...props }: Props & { children: string }) {
    const [isOpen, setOpen] = useState(false);
    if (!useCan('admin')) return null;
    return (
        <>
            <button onClick={() => setOpen(true)}>{children}</button>
            {isOpen && <Dialog {...props} onClose={() => setOpen(false)} />}
        </>
    );
}

/** For a recording's own page, which it then leaves for the list. */
export function DeleteRecording({ recording }: { recording: Header }) {
    const plan = {
        total: 1,
        first: [recording],
        path: `recordings/${recording.id}`,
        parameters: { service: recording.service_name },
    };
    return (
        <DeleteButton plan={() => Promise.resolve(plan)} onDeleted={() => go(inView('recordings'), 'replace')}>
            Delete…
        </DeleteButton>
    );
}

/** All that the list has for this question, on every page. */
export function DeleteListed({ question }: { question: Parameters }) {
    const selector = question.selector ?? '{service_name=~".+"}';
    const plan = async (): Promise<Plan> => {
        const preview = await get<Recordings>('recordings', {
            ...question,
            selector,
            deletable: true,
            limit: PREVIEW_ROWS,
        });
        /* The range stops moving, so that what starts after the preview stays. */
        const parameters = {
            ...question,
            selector,
            from: question.from === '0' ? 0 : preview.from,
            until: preview.until,
        };
        return { total: preview.recording_count, first: preview.recordings, path: 'recordings', parameters };
    };
    return (
        <DeleteButton plan={plan} onDeleted={refresh}>
            Delete these…
        </DeleteButton>
    );
}
