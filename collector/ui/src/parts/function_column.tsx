/* The columns of tables of functions. */
import type { Code } from '../api/replies';
import { placeOf, shortName } from '../format/names';
import { formatFor, percent } from '../format/units';
import { LongName } from './long_name';
import type { Column } from './table';

/** A long name keeps what tells it from those of the other `rows`. */
export function functionColumnAmong(rows: Code[]): Column<Code> {
    const names = rows.map(({ name }) => shortName(name));
    return {
        title: 'Function',
        kind: 'name',
        sort: 'function',
        show: ({ name, file, line }) => (
            <span class="function-name" title={name}>
                <span>
                    <LongName name={shortName(name)} among={names} />
                </span>
                {Boolean(file ?? line) && <span class="note"> {placeOf(file ?? '?', line)}</span>}
            </span>
        ),
    };
}

export const functionColumn: Column<Code> = { ...functionColumnAmong([]), sort: 'name' };

/** An amount, with its share if the whole is known. The collector sorts by the member's name. */
export function costColumn<Member extends string>(
    title: string,
    member: Member,
    unit: string,
    whole: number | undefined,
): Column<Record<Member, number>> {
    return {
        title,
        sort: member,
        share: whole ? row => row[member] / whole : undefined,
        show: row => (
            <>
                {formatFor(unit)(row[member])}{' '}
                {whole !== undefined && <span class="share">{percent(row[member], whole)}</span>}
            </>
        ),
    };
}
