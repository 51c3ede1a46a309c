/* Takes files that are dropped anywhere on the page, or chosen: profiles, minidumps and debug files alike. */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import { asError } from '../api/client';
import { go, type Place } from '../state/place';
import { useCan } from '../state/session';
import { Store, useStore } from '../state/store';
import { examine, type Item } from './upload_files';
import { UploadForm } from './upload_form';
import './upload.css';

interface Batch {
    files: File[];
    isEager: boolean;
}

const pending = new Store<Batch | undefined>(undefined);

function take(files: FileList | null, isEager = false): void {
    if (files?.length) pending.set({ files: [...files], isEager });
}

function choose(isEager: boolean): void {
    const input = Object.assign(document.createElement('input'), { type: 'file', multiple: true });
    input.onchange = () => take(input.files, isEager);
    input.click();
}

export const chooseFiles = (): void => choose(false);
export const chooseDebugFiles = (): void => choose(true);

export const useCanSendFiles = (): boolean => [useCan('upload'), useCan('symbols')].includes(true);

/** Whether files are being dragged over the page. */
function useDrop(): boolean {
    const [dragging, setDragging] = useState(false);
    useLayoutEffect(() => {
        const listening = new AbortController();
        const follow = (event: DragEvent) => {
            if (!event.dataTransfer?.types.includes('Files')) return;
            event.preventDefault();
            setDragging(event.type === 'dragover');
            if (event.type === 'drop') take(event.dataTransfer.files);
        };
        for (const name of ['dragover', 'dragleave', 'drop'] as const) {
            addEventListener(name, follow, { signal: listening.signal });
        }
        return () => listening.abort();
    }, []);
    return dragging;
}

function BatchDialog({ batch }: { batch: Batch }) {
    const dialog = useRef<HTMLDialogElement>(null);
    const [examined, setExamined] = useState<Item[] | Error>();
    useLayoutEffect(() => {
        const open = new AbortController();
        dialog.current?.showModal();
        void examine(batch.files, open.signal).catch(asError).then(setExamined);
        return () => open.abort();
    }, []);
    const close = () => dialog.current?.close();
    const show = (place: Place, isAllSaid: boolean) => {
        /* Someone who closed the dialog has gone on to something else. */
        if (!dialog.current?.open) return;
        if (isAllSaid) close();
        go(place);
    };
    return (
        <dialog
            ref={dialog}
            class="upload"
            aria-label="Upload"
            /* The event comes late, perhaps after the next files. */
            onClose={() => pending.value === batch && pending.set(undefined)}
            onClickCapture={event => (event.target as Element).closest('a') && close()}
        >
            <div class="grid">
                <h2>Upload</h2>
                {Array.isArray(examined) ? (
                    <UploadForm items={examined} isEager={batch.isEager} show={show} close={close} />
                ) : (
                    <>
                        <p role={examined ? 'alert' : 'status'}>{examined?.message ?? 'Reading the files…'}</p>
                        <div class="row">
                            {examined && <button onClick={() => pending.set({ ...batch })}>Try again</button>}
                            <button onClick={close}>Cancel</button>
                        </div>
                    </>
                )}
            </div>
        </dialog>
    );
}

export function UploadDialog() {
    const batch = useStore(pending);
    const isDragging = useDrop();
    if (!useCanSendFiles()) return null;
    return (
        <>
            {isDragging && <div class="drop-target">Drop to upload</div>}
            {batch && <BatchDialog key={batch} batch={batch} />}
        </>
    );
}
