/* Where releases began, drawn over a time chart. */
import { createContext, type ComponentChildren } from 'preact';
import { useContext } from 'preact/hooks';

import type { Release, Releases } from '../api/releases';
import { useQuery, type Query } from '../api/use_query';
import { shorten } from '../format/long_names';
import { selectionOf, usePlace } from '../state/place';
import type { Extent } from './lines';

export interface Mark {
    time: number;
    name: string;
}

const NAME_LENGTHS = [24, 12];
const CHARACTER_WIDTH = 7;

const widthOf = (text: string) => (text.length + 1) * CHARACTER_WIDTH;

const Selected = createContext<Query<Releases>>({ loading: false });

/** Asks once for all the charts of a view, and does not wait until they have their data. */
export function WithReleases({ children }: { children: ComponentChildren }) {
    const query = useQuery<Releases>('releases', selectionOf(usePlace()));
    return <Selected.Provider value={query}>{children}</Selected.Provider>;
}

export const useSelectedReleases = (): Query<Releases> => useContext(Selected);

/** Those that followed another. A fleet with more releases than one reply holds gets none, since some would mislead. */
export function useReleaseMarks([from, until]: Extent): Mark[] {
    const { data, loading } = useSelectedReleases();
    if (!data || loading) return [];
    const isOneService = data.releases[0]?.service_name === data.releases.at(-1)?.service_name;
    if (!isOneService && data.release_count > data.releases.length) return [];
    const nameOf = ({ service_name: service, version }: Release) => (isOneService ? version : `${service} ${version}`);
    return data.releases
        .filter(({ previous }) => previous !== null)
        .map(release => ({ time: release.first_ns / 1e9, name: nameOf(release) }))
        .filter(({ time }) => time >= from && time <= until)
        .sort((a, b) => a.time - b.time);
}

interface Props {
    marks: Mark[];
    extent: Extent;
    /** Of the plot's box: where the axis begins, and its length. */
    left: number;
    width: number;
}

/** A name stands to the right of its mark, or else to the left, or where neither has room only in the tooltip. */
export function ReleaseMarks({ marks, extent: [from, until], left, width }: Props) {
    const names = marks.map(({ name }) => name);
    const xs = marks.map(({ time }) => (width * (time - from)) / (until - from));
    let taken = 0;
    return (
        <ul class="release-marks" aria-label="Releases">
            {marks.map(({ name }, i) => {
                const x = xs[i]!;
                const [before, after] = [x - taken, (xs[i + 1] ?? width) - x];
                const texts = NAME_LENGTHS.map(length => shorten(name, names, length));
                const text = texts.find(each => widthOf(each) <= Math.max(before, after));
                const side = text && (widthOf(text) <= after ? 'right' : 'left');
                taken = side === 'right' ? x + widthOf(text!) : x;
                return (
                    <li aria-label={name} class={side} style={{ left: `${left + x}px` }}>
                        {side && <span>{text}</span>}
                    </li>
                );
            })}
        </ul>
    );
}
