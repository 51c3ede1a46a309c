import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

import { ago, moment } from '../format/time';
import { MISSING } from '../format/units';
import type { List } from '../state/list';
import type { Place } from '../state/place';
import { Link } from './link';
import { Pager } from './list_controls';
import { LongName } from './long_name';

export interface Column<Row> {
    title: string;
    show: (row: Row) => ComponentChildren;
    /** A `name` column takes the width that the others leave, and cuts what does not fit. */
    kind?: 'name' | 'text';
    /** From 0 to 1: a bar behind the figure. */
    share?: (row: Row) => number;
    hint?: string;
    /** The route's name for this order. Numbers start with the largest, and text with A. */
    sort?: string;
    /** Left out on a phone, so that the others fit. */
    minor?: boolean;
    /** Makes the cell a link. */
    to?: (row: Row) => Place | undefined;
}

interface Props<Row> {
    /** For rows that the collector searches, sorts and pages. Without it they are all shown, as they come. */
    list?: List;
    /** How many rows the list has on all its pages. */
    total?: number;
    columns: (Column<Row> | false)[];
    rows: Row[];
    isSelected?: (row: Row) => boolean;
    onSelect?: (row: Row) => void;
    empty?: string;
}

function moveFocus(event: KeyboardEvent, row: HTMLElement): void {
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (event.target !== row || !(next || event.key === 'Enter')) return;
    event.preventDefault();
    if (next instanceof HTMLElement) next.focus();
    else row.click();
}

function cellsOf<Row>({ kind, share, show, to, minor: isMinor }: Column<Row>, rows: Row[]) {
    const contents = rows.map(row => show(row));
    const names = contents.filter(content => typeof content === 'string');
    return rows.map((row, position) => {
        const content = contents[position];
        const fitted = kind && typeof content === 'string' ? <LongName name={content} among={names} /> : content;
        const place = to?.(row);
        return (
            <td
                class={kind ?? (share && 'shared')}
                data-minor={isMinor}
                style={share && { '--share': `${100 * (share(row) || 0)}%` }}
            >
                {place ? <Link to={place}>{fitted}</Link> : fitted}
            </td>
        );
    });
}

export function Table<Row>({ list, total, rows, isSelected, onSelect, empty = 'None', ...props }: Props<Row>) {
    const box = useRef<HTMLDivElement>(null);
    const columns = props.columns.filter(column => column !== false);

    /* A short last page would pull the pager from under the pointer. */
    const keepHeight = () => {
        box.current?.style.setProperty('min-height', `${box.current.offsetHeight}px`);
        box.current?.scrollTo({ top: 0 });
    };
    useLayoutEffect(() => {
        if (!list?.offset) box.current?.style.removeProperty('min-height');
    }, [rows]);

    const directionOf = ({ sort, kind }: Column<Row>) =>
        list && sort === list.sort ? (Boolean(kind) === list.reverse ? 'descending' : 'ascending') : undefined;
    const heading = (column: Column<Row>) => (
        <th class={column.kind} data-minor={column.minor} title={column.hint} aria-sort={directionOf(column)}>
            {list && column.sort ? (
                <button onClick={() => list.sortBy(column.sort!)}>{column.title}</button>
            ) : (
                column.title
            )}
        </th>
    );
    const cells = columns.map(column => cellsOf(column, rows));
    const table = (
        <div class="table" ref={box}>
            <table>
                <thead>
                    <tr>{columns.map(heading)}</tr>
                </thead>
                <tbody>
                    {rows.map((row, position) => (
                        <tr
                            tabIndex={onSelect && (position ? -1 : 0)}
                            aria-current={isSelected?.(row) || undefined}
                            onClick={onSelect && (() => onSelect(row))}
                            onKeyDown={event => moveFocus(event, event.currentTarget)}
                        >
                            {cells.map(column => column[position])}
                        </tr>
                    ))}
                </tbody>
            </table>
        </div>
    );
    return (
        <>
            {rows.length ? (
                table
            ) : (
                <p class="state small">{list?.search ? `Nothing matches “${list.search}”` : empty}</p>
            )}
            {list && <Pager list={list} total={total ?? rows.length} beforeTurn={keepHeight} />}
        </>
    );
}

/** The column, which the collector sorts under that name. */
export const sorted = <Row,>(sort: string, column: Column<Row>): Column<Row> => ({ ...column, sort });

export const minor = <Row,>(column: Column<Row>): Column<Row> => ({ ...column, minor: true });

/** The usual first column. */
export function nameColumn<Row extends { name: string }>(title: string): Column<Row> {
    return { title, kind: 'name', show: row => row.name || '(unnamed)' };
}

/** A figure, with a bar for its share if the whole is given. */
export function figureColumn<Row, Value extends number | null>(
    title: string,
    read: (row: Row) => Value,
    format: (value: Value) => string,
    whole?: number | null,
): Column<Row> {
    return { title, show: row => format(read(row)), share: whole ? row => (read(row) ?? 0) / whole : undefined };
}

/** How long ago something was, given in Unix nanoseconds. */
export function timeColumn<Row>(title: string, read: (row: Row) => number | null): Column<Row> {
    const show = (ns: number | null) => (ns === null ? MISSING : <span title={moment(ns / 1e9)}>{ago(ns / 1e9)}</span>);
    return { title, show: row => show(read(row)) };
}
