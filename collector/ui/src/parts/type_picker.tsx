/* Choosing what is measured, and what it is split by. */
import type { LabelNames, SampleType, Types } from '../api/replies';
import { useQuery } from '../api/use_query';
import { change, selectionOf, usePlace } from '../state/place';
import { Select, type Choice } from './inputs';

const TITLES = new Map([
    ['cpu', 'CPU time'],
    ['wall', 'Wall time'],
    ['samples', 'Samples'],
    ['inuse_space', 'Memory in use'],
    ['alloc_space', 'Memory allocated'],
    ['delay', 'Time blocked'],
    ['inuse_objects', 'Objects in use'],
    ['alloc_objects', 'Objects allocated'],
    ['contentions', 'Contentions'],
    ['goroutine', 'Goroutines'],
]);

export const typeTitle = (name: string): string => TITLES.get(name) ?? name;

/** The most telling first. */
export function inUsualOrder<Type extends { name: string }>(types: Type[]): Type[] {
    const rank = ({ name }: Type) => [...TITLES.keys(), name].indexOf(name);
    return [...types].sort((a, b) => rank(a) - rank(b));
}

/** The type that the address names, or else the most telling one that the selection has. */
export function chosenType(reply: Types | undefined, wanted: string | undefined): string | undefined {
    const types = reply?.types ?? [];
    const found = types.find(({ type }) => type === wanted) ?? types.find(({ name }) => name === wanted);
    return found?.type ?? wanted ?? inUsualOrder(types)[0]?.type;
}

export function TypePicker({ types, value }: { types: SampleType[]; value: string }) {
    const title = ({ type, name }: SampleType) => typeTitle(name) + (type === name ? '' : ` (${type})`);
    return (
        <Select
            label="Type"
            value={value}
            choices={inUsualOrder(types).map(type => [type.type, title(type)])}
            onChange={type => change({ type, zoom: '', offset: '', why: '' })}
        />
    );
}

export function GroupPicker() {
    const place = usePlace();
    const { data } = useQuery<LabelNames>('labels', { ...selectionOf(place), spread: true });
    const known = data?.attributes ?? [];
    const names = new Set([
        ...known.filter(name => name === 'route'),
        ...(data?.labels ?? []),
        'thread_name',
        ...known,
    ]);
    const choices: Choice[] = [['', 'Nothing'], ...[...names].map((name): Choice => [name, name])];
    return (
        <Select
            label="Split by"
            value={place.group_by}
            choices={choices}
            onChange={by => change({ group_by: by, search_groups: '', offset_groups: '' })}
        />
    );
}
