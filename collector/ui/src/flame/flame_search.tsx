import { ListSearch } from '../parts/list_controls';
import { useList } from '../state/list';

/** For a flame graph that has no table, whose search it would otherwise share. */
export const FlameSearch = () => <ListSearch list={useList('', ['name'])} label="Find a function" />;
