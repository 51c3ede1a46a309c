import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';

import { count } from '../format/units';
import { change, usePlace } from '../state/place';

const PAGE_ROWS = 100;
/** The `limit` of a table that has a `total`. */
export const FETCHED_ROWS = 50;

export interface Column<Row> {
    title: string;
    show: (row: Row) => ComponentChildren;
    /** What it sorts by. Numbers start with the largest, and text with A. */
    order?: (row: Row) => number | string | null;
    /** A `name` column takes the width that the others leave, and cuts what does not fit. */
    kind?: 'name' | 'text';
    /** From 0 to 1: a bar behind the figure. */
    share?: (row: Row) => number;
    hint?: string;
    /** In place of `order`, for rows that the collector sorts and pages: its names for this order, and the reverse. */
    sorts?: readonly [usual: string, reverse?: string];
}

interface Props<Row> {
    /** The name in the address under which the order is kept, as a column's title with a minus sign if reversed. */
    sortKey: string;
    /** The title of the column by which the rows come sorted, or the collector's name for that order. */
    sortedBy?: string;
    /** For rows that the collector sorts and pages: how many there are in all. The address has the `offset`. */
    total?: number;
    columns: (Column<Row> | false)[];
    rows: Row[];
    isSelected?: (row: Row) => boolean;
    onSelect?: (row: Row) => void;
    empty?: string;
}

function sortRows<Row>(rows: Row[], order: NonNullable<Column<Row>['order']>, reversed: boolean): Row[] {
    const compare = (a: number | string | null, b: number | string | null) =>
        typeof a === 'string' ? a.localeCompare(String(b), 'en', { numeric: true }) : Number(b) - Number(a);
    return [...rows].sort((a, b) => (reversed ? -1 : 1) * compare(order(a), order(b)));
}

function moveFocus(event: KeyboardEvent, row: HTMLElement): void {
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (event.target !== row || !(next || event.key === 'Enter')) return;
    event.preventDefault();
    if (next instanceof HTMLElement) next.focus();
    else row.click();
}

function Pager({ total }: { total: number }) {
    const offset = Number(usePlace().offset ?? 0);
    const end = Math.min(offset + FETCHED_ROWS, total);
    /* A disabled button would lose the focus. */
    const turn = (title: string, to: number, isPossible: boolean) => (
        <button aria-disabled={!isPossible} onClick={() => isPossible && change({ offset: to > 0 ? String(to) : '' })}>
            {title}
        </button>
    );
    if (!offset && total <= FETCHED_ROWS) return null;
    return (
        <nav class="pager row" aria-label="Pages">
            <span class="note">{offset < total && `${count(offset + 1)}–${count(end)} of ${count(total)}`}</span>
            {turn('Previous', Math.min(offset, total) - FETCHED_ROWS, offset > 0)}
            {turn('Next', end, end < total)}
        </nav>
    );
}

export function Table<Row>({ sortKey, sortedBy, rows, isSelected, onSelect, empty = 'None', ...props }: Props<Row>) {
    const [shownCount, setShownCount] = useState(PAGE_ROWS);
    const columns = props.columns.filter(column => column !== false);
    const sort = usePlace()[sortKey] ?? sortedBy;
    const sortColumn = columns.find(({ title, sorts }) => (sorts ?? [title]).includes(sort?.replace(/^-/, '')));
    const reversed = sortColumn?.sorts ? sort !== sortColumn.sorts[0] : (sort?.startsWith('-') ?? false);
    const pager = props.total !== undefined && <Pager total={props.total} />;
    if (!rows.length)
        return (
            <>
                <p class="state small">{empty}</p>
                {pager}
            </>
        );

    const sorted = sortColumn?.order ? sortRows(rows, sortColumn.order, reversed) : rows;
    const direction = (column: Column<Row>) => (Boolean(column.kind) === reversed ? 'descending' : 'ascending');
    const sortBy = ({ title, sorts }: Column<Row>) => {
        const [usual, reverse = usual] = sorts ?? [title, `-${title}`];
        change({ [sortKey]: sort === usual ? reverse : usual, ...(sorts && { offset: '' }) });
    };
    const heading = (column: Column<Row>) => (
        <th class={column.kind} title={column.hint} aria-sort={column === sortColumn ? direction(column) : undefined}>
            {(column.order ?? column.sorts) ? (
                <button onClick={() => sortBy(column)}>{column.title}</button>
            ) : (
                column.title
            )}
        </th>
    );
    const cell = ({ kind, share, show }: Column<Row>, row: Row) => {
        const content = show(row);
        return (
            <td
                class={kind ?? (share && 'shared')}
                style={share && { '--share': `${100 * (share(row) || 0)}%` }}
                title={kind === 'name' && typeof content === 'string' ? content : undefined}
            >
                {content}
            </td>
        );
    };
    const table = (
        <div class="table">
            <table>
                <thead>
                    <tr>{columns.map(heading)}</tr>
                </thead>
                <tbody>
                    {sorted.slice(0, shownCount).map((row, position) => (
                        <tr
                            tabIndex={onSelect && (position ? -1 : 0)}
                            aria-current={isSelected?.(row) || undefined}
                            onClick={onSelect && (() => onSelect(row))}
                            onKeyDown={event => moveFocus(event, event.currentTarget)}
                        >
                            {columns.map(column => cell(column, row))}
                        </tr>
                    ))}
                </tbody>
            </table>
            {rows.length > shownCount && (
                <button class="quiet more" onClick={() => setShownCount(shownCount * 3)}>
                    Show more of the {count(rows.length)} rows
                </button>
            )}
        </div>
    );
    return (
        <>
            {table}
            {pager}
        </>
    );
}

/** The usual first column. */
export function nameColumn<Row extends { name: string }>(title: string): Column<Row> {
    return { title, kind: 'name', show: row => row.name || '(unnamed)', order: row => row.name };
}

/** A sortable figure, with a bar for its share if the whole is given. */
export function figureColumn<Row, Value extends number | null>(
    title: string,
    read: (row: Row) => Value,
    format: (value: Value) => string,
    whole?: number | null,
): Column<Row> {
    return {
        title,
        show: row => format(read(row)),
        order: read,
        share: whole ? row => (read(row) ?? 0) / whole : undefined,
    };
}
