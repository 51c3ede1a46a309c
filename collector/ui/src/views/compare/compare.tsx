/* Two selections side by side: the verdict, the functions that changed, and a differential flame graph. */
import { get, type Parameters } from '../../api/client';
import type { Diff } from '../../api/diff';
import type { Counters, LabelValues, Types } from '../../api/replies';
import { useLoaded, useQuery } from '../../api/use_query';
import { count } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { SearchBox, Segments, Select, type Choice } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { Panel } from '../../parts/panel';
import { Empty, Loaded, NothingSelected } from '../../parts/states';
import { chosenType, TypePicker } from '../../parts/type_picker';
import { change, here, selectionOf, usePlace, type Place } from '../../state/place';
import { withLabels } from '../../state/selector';
import { hasCohort } from '../../parts/cohort';
import { DiffFlame, DiffLegend } from './compare_flame';
import { Presets, releaseSides, SidePickers, sidesOf } from './compare_sides';
import { ChangeTable, Verdict } from './compare_verdict';
import './compare.css';

const FUNCTIONS_MAX = 1000;
const SERVICES_MAX = 12;
const GRAPHS: Choice[] = [
    ['', 'Top down'],
    ['inverted', 'Inverted'],
];

const hasSides = (place: Place) => Boolean(place.base ?? place.candidate ?? place.base_from) || hasCohort(place);

/** The first choice is the collector's default: a level, such as the heap, is compared in its own unit. */
function MeasurePicker({ isLevel }: { isLevel: boolean }) {
    const place = usePlace();
    const counters = useQuery<Counters>('counters', { ...selectionOf(place), step: '365d' }).data?.counters ?? [];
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

function Findings({ diff, selection }: { diff: Diff; selection: Place }) {
    const { graph } = usePlace();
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
            {diff.functions.length > 0 && (
                <>
                    <Panel
                        title="Changes"
                        class="changes"
                        tools={<SearchBox label="Find a function" />}
                        note={`among ${count(diff.function_count)} functions, worst first`}
                    >
                        <ChangeTable diff={diff} />
                    </Panel>
                    <Panel title="Differential flame graph" class="samples" tools={tools}>
                        <DiffFlame diff={diff} selection={selection} />
                    </Panel>
                </>
            )}
        </>
    );
}

function ChooseSides({ services }: { services: string[] }) {
    const { selector } = usePlace();
    return (
        <Empty title="Choose what to compare">
            <p>Give each side its labels, such as a version, or give the baseline an earlier time.</p>
            {services.length > 1 && (
                <div class="row">
                    Start with one service:
                    {services.slice(0, SERVICES_MAX).map(name => (
                        <Link class="button" to={here({ selector: withLabels(selector, { service_name: name }) })}>
                            {name}
                        </Link>
                    ))}
                </div>
            )}
        </Empty>
    );
}

interface Options {
    types: Types;
    services: string[];
    releases?: Place;
}

/** `releases` has the last two of the only service that has two. */
async function loadOptions(selection: Place, signal: AbortSignal): Promise<Options> {
    const valuesOf = async (name: string, more: Parameters = {}) =>
        (await get<LabelValues>(`labels/${name}/values`, { ...selection, ...more }, signal)).values;
    const [types, services] = await Promise.all([get<Types>('types', selection, signal), valuesOf('service_name')]);
    const sides =
        services.length > SERVICES_MAX
            ? []
            : await Promise.all(
                  services.map(async name =>
                      releaseSides(
                          await valuesOf('version', {
                              selector: withLabels(selection.selector, { service_name: name }),
                              sort: 'release',
                              limit: '0',
                          }),
                          services.length > 1 ? { service_name: name } : {},
                      ),
                  ),
              );
    const [releases, others] = sides.filter(found => found);
    return { types, services, releases: others ? undefined : releases };
}

function Comparison({ types, services, releases }: Options) {
    const stated = usePlace();
    const place = hasSides(stated) ? stated : { ...stated, ...releases };
    const type = chosenType(types, place.type)!;
    const selection = { ...sidesOf(place), type };
    const isLevel = types.types.some(each => each.type === type && each.kind === 'level');
    const counted = isLevel ? {} : { counter: place.per?.replace('counter:', '') };
    const measure = place.per?.startsWith('counter:') ? counted : { per: place.per };
    const query = useQuery<Diff>(
        'diff',
        hasSides(place) ? { ...selection, ...measure, limit: FUNCTIONS_MAX } : undefined,
    );
    return (
        <>
            <Panel
                title="Compare"
                note={<Presets range={types} releases={releases} />}
                tools={
                    <>
                        <TypePicker types={types.types} value={type} />
                        <MeasurePicker isLevel={isLevel} />
                    </>
                }
            >
                <SidePickers place={place} base={query.data?.base} candidate={query.data?.candidate} />
            </Panel>
            {hasSides(place) ? (
                <Loaded query={query}>{diff => <Findings diff={diff} selection={selection} />}</Loaded>
            ) : (
                <ChooseSides services={services} />
            )}
        </>
    );
}

export function Compare() {
    const selection = selectionOf(usePlace());
    const body = (options: Options) =>
        options.types.types.length ? <Comparison {...options} /> : <NothingSelected what="samples" />;
    return <Loaded query={useLoaded(selection, signal => loadOptions(selection, signal))}>{body}</Loaded>;
}
