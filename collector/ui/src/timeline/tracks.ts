/* A recording's tracks: what they are called, and which records a chosen one stands for. */
import type { Recording, Row, Tables, Track } from '../api/recordings';
import type { Labels } from '../api/replies';

export type PlacedRow = Row & { lane?: number };

const ANCESTORS_MAX = 16;

/** The track and those that it lies in. */
export function lineageOf(number: number | undefined, tracks: Track[]): Track[] {
    const lineage: Track[] = [];
    for (let track = tracks[(number ?? 0) - 1]; track && lineage.length < ANCESTORS_MAX; ) {
        lineage.push(track);
        track = tracks[(track.parent ?? 0) - 1];
    }
    return lineage;
}

/** Browsers give many threads one name, so the note has their process and id. */
export function titleOf(track: Track, tracks: Track[]): { title: string; note: string } {
    const [, parent] = lineageOf(track.number, tracks);
    const id = track.kind === 'process' ? track.process_id : (track.thread_id ?? parent?.thread_id);
    return {
        title: track.name ?? `${track.kind} ${id ?? track.number}`,
        note: `${parent?.name ?? track.kind} ${id ?? ''}`.trim(),
    };
}

/** What a selector finds for the records of a track. */
export function keysOf(number: number | undefined, tracks: Track[]): Labels {
    const keys: Labels = {};
    for (const { kind, name = '', process_id, thread_id } of lineageOf(number, tracks).reverse()) {
        keys[kind === 'lane' ? kind : `${kind}_name`] = name;
        if (process_id !== undefined) keys.process_id = String(process_id);
        if (thread_id !== undefined) keys.thread_id = String(thread_id);
    }
    return keys;
}

/** Keeps the records that the collector would for a selector of these keys. */
export function filterFor(wanted: Labels, tracks: Track[]): (row: PlacedRow) => boolean {
    const keys = [{}, ...tracks.map(({ number }) => keysOf(number, tracks))] as Labels[];
    const pairs = Object.entries(wanted);
    return ({ track, lane }) =>
        pairs.every(
            ([name, value]) =>
                value === (keys[(name === 'lane' ? (lane ?? track) : (track ?? lane)) ?? 0]![name] ?? ''),
        );
}

export const rowsOf = (tables: Tables): PlacedRow[] => (Object.values(tables) as PlacedRow[][]).flat();

/** In the timeline's order: with crashes first, then with render frames, then main threads, each before its lanes. */
export function inOrderOfInterest({ tracks, timeline }: Recording): (Track | undefined)[] {
    const numbersOf = (rows: PlacedRow[] = []) => new Set(rows.map(row => row.lane ?? row.track));
    const [crashed, rendered] = [numbersOf(timeline.crashes), numbersOf(timeline.render_frames)];
    const own = (track?: Track) => (crashed.has(track?.number) ? 3 : rendered.has(track?.number) ? 2 : +!!track?.main);
    const interest = (track?: Track) =>
        Math.max(own(track), track?.kind === 'lane' && track.parent ? own(tracks[track.parent - 1]) : 0);
    return [...tracks, undefined].sort((a, b) => interest(b) - interest(a));
}

/** Those with records. A lane counts as its thread, and of tracks that no selector tells apart the first stands for all. */
export function tracksToChoose(recording: Recording): Track[] {
    const { tracks } = recording;
    const used = new Set<number | undefined>();
    for (const { track, lane } of rowsOf(recording.timeline)) used.add(track).add(lane);
    const offered = new Set(
        [...used].map(number => lineageOf(number, tracks).find(({ kind }) => kind === 'thread')?.number ?? number),
    );
    const byKeys = new Map<string, Track>();
    for (const track of inOrderOfInterest(recording)) {
        const keys = JSON.stringify(keysOf(track?.number, tracks));
        if (track && offered.has(track.number) && !byKeys.has(keys)) byKeys.set(keys, track);
    }
    return [...byKeys.values()];
}
