/* Turns a recording's tables into bands, track by track. */
import type {
    Attribute,
    PointRow,
    Recording,
    RenderFrameRow,
    Row,
    SampleRow,
    SpanRow,
    Tables,
    Track,
    WaitRow,
} from '../api/recordings';
import { bytes, count, duration, formatFor, plural, type Format } from '../format/units';
import type { Fact } from '../parts/panel';
import { nameOfStack, namesInStack } from './stacks';
import { barBand, boxBand, stripOf, type Band, type Interval, type Item } from './strips';
import { inOrderOfInterest, rowsOf, titleOf, type PlacedRow } from './tracks';

const STACK_LINES_MAX = 12;

function groupBy<Member, Key>(members: Member[], keyOf: (member: Member) => Key): Map<Key, Member[]> {
    const groups = new Map<Key, Member[]>();
    for (const member of members) {
        const group = groups.get(keyOf(member));
        if (group) group.push(member);
        else groups.set(keyOf(member), [member]);
    }
    return groups;
}

export function attributeFacts(attributes: Attribute[] = []): Fact[] {
    return attributes.map(({ key, value, unit }) => [
        key,
        typeof value === 'number' && unit ? formatFor(unit)(value) : String(value),
    ]);
}

/** `facts` runs only when the item is pointed at. Those that come out empty or unmeasured are left out. */
function itemOf(row: Row, name: string, facts: () => [string, string | false | undefined][] = () => []): Item {
    const start = row.time_ns!;
    const describe = () =>
        [
            ['Duration', row.duration_ns !== undefined && duration(row.duration_ns)],
            ['At', duration(start)],
            ...facts(),
            ...attributeFacts(row.attributes),
        ].filter((fact): fact is Fact => Boolean(fact[1]) && fact[1] !== duration(undefined));
    return { start, end: start + (row.duration_ns ?? 0), name, describe };
}

function stackText(tables: Tables, stack: number | undefined): string {
    const names = namesInStack(tables, stack);
    return [...names.slice(0, STACK_LINES_MAX), ...(names.length > STACK_LINES_MAX ? ['…'] : [])].join('\n');
}

const spanItem = (span: SpanRow): Item =>
    itemOf(span, span.name ?? '(unnamed)', () => [
        ['Self', duration(span.self_wall_ns)],
        ['CPU', duration(span.cpu_ns)],
        ['Allocated', bytes(span.allocated_bytes)],
        ['Category', span.category],
        ['Ended', span.cut && 'by force'],
    ]);

const pauseItem = (pause: Row): Item => itemOf(pause, pause.name ?? 'Pause');
const markItem = (mark: PointRow): Item => itemOf(mark, mark.name ?? mark.kind, () => [['Amount', count(mark.amount)]]);

function renderFrameItem(frame: RenderFrameRow): Item {
    const work = frame.work_ns ?? frame.duration_ns ?? 0;
    const slow = work > (frame.budget_ns ?? Infinity);
    const name =
        frame.duration_ns === undefined ? 'Unfinished render frame' : slow ? 'Slow render frame' : 'Render frame';
    const item = itemOf(frame, name, () => [
        ['Work', duration(frame.work_ns)],
        ['Budget', duration(frame.budget_ns)],
        ['CPU', duration(frame.cpu_ns)],
        ['Causes', frame.causes?.map(({ key }) => key).join(', ')],
    ]);
    return {
        ...item,
        end: Math.max(item.end, item.start + work),
        value: work,
        limit: frame.budget_ns,
        tone: slow ? 'bad' : 'good',
    };
}

function waitItem(wait: WaitRow, { timeline: tables, tracks }: Recording): Item {
    const holder = wait.holder_method ?? (wait.holder_stack ? nameOfStack(tables, wait.holder_stack) : undefined);
    return itemOf(wait, `Blocked by ${holder ?? 'an unknown holder'}`, () => [
        ['Lock', wait.name],
        ['Waiter', wait.waiter_method ?? stackText(tables, wait.waiter_stack)],
        ['Holder', stackText(tables, wait.holder_stack) || holder],
        ['Holder’s thread', tracks[(wait.holder_track ?? 0) - 1]?.name],
        [
            'Holder’s states',
            tables.holder_states
                ?.flatMap(state => (state.wait === wait.number ? `${state.name} ${duration(state.duration_ns)}` : []))
                .join(', '),
        ],
    ]);
}

/** The samples, and the same as a chart of stacks in which a function's box lasts while it stays on the stack. */
function sampleBands(all: SampleRow[], tables: Tables): Band[] {
    // Samples of allocations say nothing of how long a stack lasted.
    const ofTime = all.filter(({ values }) => values.wall || values.cpu || values.samples);
    const samples = ofTime.length ? ofTime : all;
    if (!samples.length) return [];
    samples.sort((a, b) => a.time_ns! - b.time_ns!);
    const gaps = Float64Array.from(samples.slice(1), (sample, i) => sample.time_ns! - samples[i]!.time_ns!).sort();
    const usualGap = gaps[gaps.length >> 1] || 1e6;
    const rows: Item[][] = [];
    const items = samples.map((sample, i) => {
        const names = namesInStack(tables, sample.stack).reverse();
        const start = sample.time_ns!;
        const next = samples[i + 1]?.time_ns ?? Infinity;
        const length = Math.max(0, sample.values.wall ?? 0, sample.values.cpu ?? 0) || usualGap;
        const end = next - start > 2.5 * length ? start + length : next;
        let continues = true;
        names.forEach((name, depth) => {
            const last = (rows[depth] ??= []).at(-1);
            continues &&= last?.name === name && last.end === start;
            const box: Item = continues
                ? last!
                : {
                      start,
                      end,
                      name,
                      describe: () => [
                          ['On the stack for', `about ${duration(box.end - start)}`],
                          ['At', duration(start)],
                      ],
                  };
            box.end = end;
            if (!continues) rows[depth].push(box);
        });
        return itemOf(sample, names.at(-1) ?? 'Sample', () => [['Stack', stackText(tables, sample.stack)]]);
    });
    return [
        {
            title: 'Samples',
            note: count(samples.length),
            folded: true,
            strips: [stripOf('density', items), ...rows.map(row => stripOf('boxes', row))],
        },
    ];
}

/** Points have no unit, but their names often end in one. */
export const formatByName = (name: string): Format =>
    /(^|[._ ])(bytes|rss|memory|heap)($|[._ ](?!count|objects))/i.test(name) && !/[._ (][kmg]i?b\)?$/i.test(name)
        ? bytes
        : /_ns$/.test(name)
          ? duration
          : count;

function readingBands(points: PointRow[], [, end]: Interval): Band[] {
    return [...groupBy(points, point => `${point.kind} ${point.name}`).values()].map(readings => {
        const { name = '(unnamed)', kind } = readings[0]!;
        const format = formatByName(name);
        const items = readings
            .sort((a, b) => a.time_ns! - b.time_ns!)
            .map((point, i): Item => {
                const value = (kind === 'gauge' ? point.level : point.amount) ?? 0;
                const item = itemOf(point, name, () => [[kind === 'gauge' ? 'Level' : 'Amount', format(value)]]);
                return { ...item, value, end: kind === 'gauge' ? (readings[i + 1]?.time_ns ?? end) : item.end };
            });
        return barBand(name, items, format);
    });
}

/** The extent reaches from the first record to the last. Home is the time that the recording says it covers, if that
 * has nearly all of them: a few strays from long before must not squeeze the rest. */
export function timesOf({ timeline, duration_ns: stated }: Recording): { extent: Interval; home: Interval } {
    const extent: Interval = [0, Math.max(stated, 1000)];
    let [inside, outside] = [0, 0];
    for (const { time_ns, duration_ns = 0 } of rowsOf(timeline)) {
        if (time_ns === undefined) continue;
        extent[0] = Math.min(extent[0], time_ns);
        extent[1] = Math.max(extent[1], time_ns + duration_ns);
        if (time_ns >= 0 && time_ns < stated) inside++;
        else outside++;
    }
    // Room for the name of a crash, which is often the very last record.
    if (timeline.crashes?.length) extent[1] += (extent[1] - extent[0]) / 12;
    const isSqueezed = stated > 1000 && extent[1] - extent[0] > 1.25 * stated;
    return { extent, home: isSqueezed && inside > 10 * outside ? [0, stated] : extent };
}

export const isReading = ({ kind }: PointRow): boolean => kind === 'gauge' || kind === 'counter';

export function bandsOf(recording: Recording, extent: Interval, isShown: (row: PlacedRow) => boolean): Band[] {
    const { timeline: tables, tracks } = recording;
    const byTrack = <Kind extends PlacedRow>(rows: Kind[] = []) => {
        const groups = groupBy(
            rows.filter(row => row.time_ns !== undefined && isShown(row)),
            row => row.lane ?? row.track,
        );
        return (track: Track | undefined) => groups.get(track?.number) ?? [];
    };
    const [frames, spans, samples] = [byTrack(tables.render_frames), byTrack(tables.spans), byTrack(tables.samples)];
    const [pauses, waits, points] = [byTrack(tables.pauses), byTrack(tables.waits), byTrack(tables.points)];
    const [crashes, blindSpots] = [byTrack(tables.crashes), byTrack(tables.blind_spots)];

    return inOrderOfInterest(recording).flatMap(track => {
        const all: Band[] = [
            boxBand(
                'Crash',
                crashes(track).map(crash => ({
                    tone: 'bad',
                    ...itemOf(crash, crash.name ?? 'Crash', () => [
                        ['Message', crash.message],
                        ['Stack', stackText(tables, crash.stack)],
                    ]),
                })),
            ),
            { ...barBand('Render frames', frames(track).map(renderFrameItem), duration), kind: 'render_frame' },
            { ...boxBand('Spans', spans(track).map(spanItem)), note: count(spans(track).length), kind: 'span' },
            { ...boxBand('Pauses', pauses(track).map(pauseItem)), kind: 'pause' },
            {
                ...boxBand(
                    'Lock waits',
                    waits(track).map(wait => waitItem(wait, recording)),
                ),
                kind: 'wait',
            },
            {
                ...boxBand(
                    'Marks',
                    points(track)
                        .filter(point => !isReading(point))
                        .map(markItem),
                ),
                kind: 'mark',
            },
            ...sampleBands(samples(track), tables),
            ...readingBands(points(track).filter(isReading), extent),
            boxBand(
                'Not recorded',
                blindSpots(track).map(spot => ({ ...itemOf(spot, 'Paused'), tone: 'muted' })),
            ),
        ];
        const bands = all.filter(band => band.strips.length);
        return bands.length
            ? [{ ...(track ? titleOf(track, tracks) : { title: 'Whole process' }), strips: [] }, ...bands]
            : [];
    });
}

export function summarise({ timeline: tables }: Recording): string {
    const counts: [Row[] | undefined, string][] = [
        [tables.spans, 'span'],
        [tables.render_frames, 'render frame'],
        [tables.samples, 'sample'],
        [tables.pauses, 'pause'],
        [tables.waits, 'lock wait'],
        [tables.points, 'point'],
    ];
    return counts.flatMap(([rows, name]) => (rows?.length ? [plural(rows.length, name)] : [])).join(', ');
}
