/* What is shown in place of an answer: while it loads, when it is empty, and when it fails. */
import type { ComponentChildren } from 'preact';

import { ApiError } from '../api/client';
import { refresh, type Query } from '../api/use_query';
import { here, usePlace } from '../state/place';
import { Icon } from './icon';
import { Link } from './link';

const HEADLINES: Record<number, string> = {
    0: 'No answer from the collector',
    400: 'The collector did not understand this',
    403: 'You may not do that',
    404: 'Not found',
    413: 'This asks for too much at once',
};

export function Failure({ error, retry = refresh }: { error: Error; retry?: () => void }) {
    return (
        <div class="state failure" role="alert">
            <h3>
                <Icon name="warning" /> {(error instanceof ApiError && HEADLINES[error.status]) || 'That failed'}
            </h3>
            <p>{error.message}</p>
            <button onClick={retry}>Try again</button>
        </div>
    );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
    return (
        <div class="state">
            <h3>{title}</h3>
            {children}
        </div>
    );
}

/** For a selection that holds nothing of this kind. It offers the ways to widen it. */
export function NothingSelected({ what, children }: { what: string; children?: ComponentChildren }) {
    const place = usePlace();
    return (
        <Empty title={`No ${what} in this selection`}>
            {children && <p>{children}</p>}
            <div class="row">
                {place.from !== '0' && (
                    <Link class="button" to={here({ from: '0', until: '' })}>
                        Show all time
                    </Link>
                )}
                {place.selector && (
                    <Link class="button" to={here({ selector: '' })}>
                        Clear the filter
                    </Link>
                )}
            </div>
        </Empty>
    );
}

interface Props<Reply> {
    query: Query<Reply>;
    children: (data: Reply) => ComponentChildren;
}

export function Loaded<Reply>({ query, children }: Props<Reply>) {
    if (query.error) return <Failure error={query.error} />;
    if (query.data === undefined)
        return (
            <div class="state loading" role="status" aria-busy="true">
                Loading…
            </div>
        );
    return (
        <div class="loaded" aria-busy={query.loading}>
            {children(query.data)}
        </div>
    );
}
