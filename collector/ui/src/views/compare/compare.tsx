/* Two selections side by side: the verdict, the functions that changed, and a differential flame graph. */
import type { Diff } from '../../api/diff';
import type { Counters, LabelValues, Types } from '../../api/replies';
import { useQuery } from '../../api/use_query';
import { useSelectedReleases } from '../../charts/release_marks';
import { useFlame, type FlameSource } from '../../flame/remote_flame';
import { count, plural } from '../../format/units';
import { hasCohort } from '../../parts/cohort';
import { CoverageNotice } from '../../parts/coverage';
import { Segments, Select, type Choice } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { ListSearch } from '../../parts/list_controls';
import { LongName } from '../../parts/long_name';
import { Panel } from '../../parts/panel';
import { Empty, Loaded, NothingSelected } from '../../parts/states';
import { chosenType, TypePicker } from '../../parts/type_picker';
import { useLasting } from '../../state/lasting';
import { useList, type List } from '../../state/list';
import { change, here, selectionOf, usePlace, type Place } from '../../state/place';
import { parseSelector, withLabels } from '../../state/selector';
import { FunctionDetails } from '../explore/function_details';
import { DiffFlame, DiffLegend, type PairedFlame } from './compare_flame';
import { lastReleases, Presets, sideOf, SidePickers, sidesOf } from './compare_sides';
import { ChangeTable, Verdict } from './compare_verdict';
import './compare.css';

const SERVICES_MAX = 12;
const GRAPHS: Choice[] = [
    ['', 'Top down'],
    ['inverted', 'Inverted'],
];

const hasSides = (place: Place) => Boolean(place.base ?? place.candidate ?? place.base_from) || hasCohort(place);

/** The first choice is the collector's default: a level, such as the heap, is compared in its own unit. */
function MeasurePicker({ isLevel }: { isLevel: boolean }) {
    const place = usePlace();
    const question = isLevel ? undefined : { ...selectionOf(place), step: '365d' };
    const counters = useQuery<Counters>('counters', question).data?.counters ?? [];
    const choices: Choice[] = isLevel
        ? [
              ['', 'Per instance'],
              ['share', 'Share of the total'],
          ]
        : [
              ['', 'Share of the total'],
              ['instance_second', 'Per instance-second'],
              ...counters.map(({ name }): Choice => [`counter:${name}`, `Per unit of ${name}`]),
          ];
    const value = choices.some(([per]) => per === place.per) ? place.per : '';
    return <Select label="Measure" choices={choices} value={value} onChange={per => change({ per })} />;
}

interface FindingsProps {
    diff: Diff;
    flame: FlameSource<PairedFlame>;
    list: List;
    /** With the sides and the type that were chosen. */
    place: Place;
}

function Findings({ diff, flame, list, place }: FindingsProps) {
    const { graph, function: chosen, type } = place;
    const isBase = place.side === 'baseline';
    const tools = (
        <>
            <DiffLegend />
            <Segments
                label="Direction"
                choices={GRAPHS}
                value={graph}
                onChange={choice => change({ graph: choice, zoom: '' })}
            />
        </>
    );
    return (
        <>
            <CoverageNotice of={[{ coverage: diff.coverage, total: diff.base.total + diff.candidate.total }]} />
            <Verdict diff={diff} />
            {(diff.base.total !== 0 || diff.candidate.total !== 0) && (
                <>
                    <Panel
                        title="Changes"
                        class="changes"
                        tools={<ListSearch list={list} label="Find a function" />}
                        note={plural(diff.function_count, 'function')}
                    >
                        <ChangeTable diff={diff} list={list} />
                    </Panel>
                    {chosen && (
                        <FunctionDetails
                            chosen={chosen}
                            selection={{ ...sideOf(place, isBase), type }}
                            whole={(isBase ? diff.base : diff.candidate).total}
                            side={isBase ? 'baseline' : 'candidate'}
                        />
                    )}
                    <Panel title="Differential flame graph" class="samples" tools={tools}>
                        <DiffFlame diff={diff} source={flame} />
                    </Panel>
                </>
            )}
        </>
    );
}

function ChooseSides() {
    const place = usePlace();
    const { data } = useQuery<LabelValues>('labels/service_name/values', {
        ...selectionOf(place),
        limit: SERVICES_MAX,
    });
    return (
        <Empty title="Choose what to compare">
            <p>Give each side its labels, such as a version, or give the baseline an earlier time.</p>
            {data && data.count > 1 && (
                <div class="row services">
                    Start with one service:
                    {data.values.map(name => (
                        <Link
                            class="button"
                            to={here({ selector: withLabels(place.selector, { service_name: name }) })}
                        >
                            <LongName name={name} among={data.values} />
                        </Link>
                    ))}
                    {data.count > SERVICES_MAX && `or find one of the ${count(data.count)} in the filter`}
                </div>
            )}
        </Empty>
    );
}

/** A level does not grow with a count, so it has no measure per unit of one. */
function measureOf(per: string | undefined, isLevel: boolean): Place {
    if (!per?.startsWith('counter:')) return { per };
    return isLevel ? {} : { counter: per.replace('counter:', '') };
}

export function Compare() {
    const stated = usePlace();
    const range = selectionOf(stated);
    const types = useQuery<Types>('types', range);
    const releases = useSelectedReleases();
    const last = releases.data && !releases.loading ? lastReleases(releases.data, stated.selector) : undefined;
    const implied = hasSides(stated) ? undefined : last;
    const type = chosenType(types.data, stated.type);
    const place: Place = { ...stated, ...implied?.sides, type };
    const isLevel = types.data?.types.some(each => each.type === type && each.kind === 'level') ?? false;

    const isReady = type && hasSides(place) && !(types.loading && place.per?.startsWith('counter:'));
    const selection = isReady ? { ...sidesOf(place), type } : undefined;
    const list = useList('', ['finding', 'function', 'base_value', 'value', 'change']);
    const diff = useQuery<Diff>(
        'diff',
        selection && { ...selection, ...measureOf(place.per, isLevel), ...list.parameters },
    );
    const direction = place.graph === 'inverted' ? 'callers' : '';
    const flame = useFlame<PairedFlame>('diff/flame', selection && { ...selection, direction });
    const base = place.base_from && !diff.loading ? diff.data?.base : undefined;
    useLasting({ ...implied?.sides, type, base_from: base?.from, base_until: base?.until });

    if (!type) return <Loaded query={types}>{() => <NothingSelected what="samples" />}</Loaded>;
    const note = (
        <>
            <Presets range={types.data} hasReleases={Boolean(last)} />
            {implied && !parseSelector(stated.selector)?.some(({ value }) => value === implied.service) && (
                <span class="implied">
                    Only this service has two releases: <LongName name={implied.service} />
                </span>
            )}
        </>
    );
    const tools = (
        <>
            <TypePicker types={types.data?.types ?? []} value={type} />
            <MeasurePicker isLevel={isLevel} />
        </>
    );
    return (
        <>
            <Panel title="Compare" note={note} tools={tools}>
                <SidePickers place={place} base={diff.data?.base} candidate={diff.data?.candidate} />
            </Panel>
            {hasSides(place) ? (
                <Loaded query={diff}>{reply => <Findings diff={reply} {...{ flame, list, place }} />}</Loaded>
            ) : (
                <Loaded query={releases.loading ? { loading: true } : releases}>{() => <ChooseSides />}</Loaded>
            )}
        </>
    );
}
