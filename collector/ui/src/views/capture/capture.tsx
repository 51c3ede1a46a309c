/* What is being recorded now: running clients, the orders to them, and the programs that the collector scrapes. */
import { useState } from 'preact/hooks';

import { asError, post, type Parameters } from '../../api/client';
import type { Receipt } from '../../api/steering';
import { refresh } from '../../api/use_query';
import { count, plural } from '../../format/units';
import { IconButton } from '../../parts/icon';
import { useRefreshing } from '../../shell/selection_bar';
import { useCan } from '../../state/session';
import { Instances } from './instances';
import { OrderPanels, type Give } from './orders';
import { ScrapeTargets } from './targets';
import './capture.css';

function describe({ clients, disabled_clients: disabled }: Receipt): string {
    const reach = clients
        ? `The order reaches ${plural(clients, 'instance')}, each at its next upload.`
        : 'The order reaches no instance now.';
    return disabled
        ? `${reach} ${count(disabled)} ${disabled === 1 ? 'is' : 'are'} disabled, and will not capture.`
        : reach;
}

function Outcome({ outcome, onClose }: { outcome: Receipt | Error; onClose: () => void }) {
    return (
        <div class="order-outcome row">
            {outcome instanceof Error ? (
                <span class="bad" role="alert">
                    {outcome.message}
                </span>
            ) : (
                <span role="status">{describe(outcome)}</span>
            )}
            <IconButton icon="close" title="Dismiss" onClick={onClose} />
        </div>
    );
}

export function Capture() {
    useRefreshing(true, 2000);
    const [outcome, setOutcome] = useState<Receipt | Error>();
    const send = (parameters: Parameters, body?: Blob) => {
        setOutcome(undefined);
        void post<Receipt>('orders', parameters, body)
            .then(setOutcome, thrown => setOutcome(asError(thrown)))
            .then(refresh);
    };
    const give: Give | undefined = useCan('admin') ? send : undefined;
    return (
        <>
            <Instances give={give} />
            <OrderPanels give={give} />
            <ScrapeTargets />
            {outcome && <Outcome outcome={outcome} onClose={() => setOutcome(undefined)} />}
        </>
    );
}
