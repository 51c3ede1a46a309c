/* The search, order and page of a list. They are kept in the address, and the collector applies them. */
import { change, usePlace } from './place';

export const PAGE_ROWS = 50;

export interface List {
    search: string;
    sort: string;
    reverse: boolean;
    offset: number;
    limit: number;
    /** For the query. */
    parameters: { q: string; sort: string; reverse: true | undefined; offset: number | undefined; limit: number };
    find: (text: string) => void;
    /** The order that is in force is reversed. */
    sortBy: (order: string) => void;
    turnTo: (offset: number, history?: 'push' | 'replace') => void;
}

/**
 * `name` tells apart the lists of one view: the address has `search_NAME`, `sort_NAME` and `offset_NAME`, and for the
 * main list, whose name is empty, `search`, `sort` and `offset`. `orders` are the route's values of `sort`, of which
 * the first is the usual one.
 */
export function useList(name: string, orders: readonly [string, ...string[]], limit = PAGE_ROWS): List {
    const place = usePlace();
    const key = (part: string) => (name ? `${part}_${name}` : part);
    const asked = place[key('sort')]?.toLowerCase().replaceAll(' ', '_') ?? '';
    const known = orders.find(order => order === asked.replace(/^-/, ''));
    const sort = known ?? orders[0];
    const reverse = known !== undefined && asked.startsWith('-');
    const search = place[key('search')] ?? '';
    const offset = Number(/^\d{1,15}$/.exec(place[key('offset')] ?? '') ?? 0);
    return {
        search,
        sort,
        reverse,
        offset,
        limit,
        parameters: { q: search.trim(), sort, reverse: reverse || undefined, offset: offset || undefined, limit },
        find: text => change({ [key('search')]: text, [key('offset')]: '' }, 'replace'),
        sortBy: order =>
            change({ [key('sort')]: order === sort && !reverse ? `-${order}` : order, [key('offset')]: '' }),
        turnTo: (to, history) => change({ [key('offset')]: to > 0 ? String(to) : '' }, history),
    };
}
