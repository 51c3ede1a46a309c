import type { Code } from '../api/replies';
import { placeOf, shortName } from '../format/names';
import type { Column } from './table';

export const functionColumn: Column<Code> = {
    title: 'Function',
    kind: 'name',
    order: ({ name }) => shortName(name),
    show: ({ name, file, line }) => (
        <span title={name}>
            {shortName(name)}
            {file && <span class="note"> {placeOf(file, line)}</span>}
        </span>
    ),
};
