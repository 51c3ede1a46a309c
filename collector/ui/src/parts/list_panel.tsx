/* A panel around a list that the collector searches, sorts and pages. */
import type { ComponentChildren } from 'preact';

import type { Parameters } from '../api/client';
import { useQuery, type Query } from '../api/use_query';
import { useList, type List } from '../state/list';
import { IconButton } from './icon';
import { ListSearch } from './list_controls';
import { LongName } from './long_name';
import { Panel } from './panel';
import { Loaded } from './states';
import { Table, type Column } from './table';
import './list_panel.css';

export interface Listed<Reply> {
    list: List;
    query: Query<Reply>;
}

/** `first` is an answer that has the first page in the usual order already. Only other pages are then asked for. */
export function useListed<Reply>(
    path: string,
    parameters: Parameters,
    name: string,
    orders: readonly [string, ...string[]],
    first?: Reply,
): Listed<Reply> {
    const list = useList(name, orders);
    const isFirst = first && !list.parameters.q && !list.offset && !list.reverse && list.sort === orders[0];
    const query = useQuery<Reply>(path, isFirst ? undefined : { ...parameters, ...list.parameters });
    return { list, query: { ...query, data: query.data ?? first } };
}

interface Props<Reply, Row> {
    title: string;
    note?: ComponentChildren;
    tools?: ComponentChildren;
    /** The label of the search. */
    search: string;
    listed: Listed<Reply>;
    read: (reply: Reply) => [rows: Row[], total: number];
    columns: (Column<Row> | false)[];
    empty?: string;
    isSelected?: (row: Row) => boolean;
    onSelect?: (row: Row) => void;
}

export function ListPanel<Reply, Row>({ title, note, tools, search, listed, read, ...table }: Props<Reply, Row>) {
    return (
        <Panel
            title={title}
            note={note}
            class="listed"
            tools={
                <>
                    {tools}
                    <ListSearch list={listed.list} label={search} />
                </>
            }
        >
            <Loaded query={listed.query}>
                {reply => {
                    const [rows, total] = read(reply);
                    return <Table list={listed.list} total={total} rows={rows} {...table} />;
                }}
            </Loaded>
        </Panel>
    );
}

/** Says what narrows a list, and lifts it. */
export const Narrowing = ({ text, onLift }: { text: string; onLift: () => void }) => (
    <span class="chip narrowing">
        <LongName name={text} />
        <IconButton icon="close" title="Show all" onClick={onLift} />
    </span>
);
