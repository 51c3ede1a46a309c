/* Which functions and libraries cost the most cores across services, and which services run them. */
import type { ComponentChildren } from 'preact';

import type { Parameters } from '../../api/client';
import type {
    Cost,
    FleetAnswer,
    FleetFunction,
    FleetFunctions,
    FleetLibraries,
    FleetLibrary,
    FleetService,
    FleetServices,
} from '../../api/fleet';
import { functionKey, shortName } from '../../format/names';
import { cores, count, duration, percent, plural } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Segments } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { ListSearch } from '../../parts/list_controls';
import { Narrowing, useListed, type Listed } from '../../parts/list_panel';
import { LongName } from '../../parts/long_name';
import { Figures, Panel, type Figure } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { Table, type Column } from '../../parts/table';
import { go, inView, selectionOf, usePlace, type Place } from '../../state/place';
import { withLabels } from '../../state/selector';
import { kindOf, libraryTitle } from './libraries';
import './functions.css';

/** Each list starts with its own search, order and page. */
const listOf = (place: Place): Place => inView('functions', place);

const inCores = (value: number | null, ns: number): string => (value === null ? duration(ns) : cores(value));

function costColumn(member: 'self' | 'total', { fleet }: FleetAnswer): Column<Cost> {
    return {
        title: member === 'self' ? 'Self' : 'Total',
        hint: member === 'self' ? 'In its own code' : 'With all that it calls',
        sort: member,
        share: row => row[member] / fleet.total,
        show: row => (
            <>
                {inCores(row[`${member}_cores`], row[member])}{' '}
                <span class="share">{percent(row[member], fleet.total)}</span>
            </>
        ),
    };
}

const costColumns = (reply: FleetAnswer) => [costColumn('self', reply), costColumn('total', reply)];

function LeftOut({ fleet: { left_out: named, left_out_count: total } }: FleetAnswer) {
    const { selector } = usePlace();
    if (!total) return null;
    return (
        <details class="note left-out">
            <summary>Left out: profiles of {plural(total, 'service')} that do not tell CPU time</summary>
            {named.map(({ service_name, type }, position) => (
                <>
                    {position > 0 && ', '}
                    <Link to={inView('explore', { selector: withLabels(selector, { service_name }), type })}>
                        {service_name}
                    </Link>{' '}
                    ({type})
                </>
            ))}
            {total > named.length && `, and ${count(total - named.length)} more`}
        </details>
    );
}

interface FrameProps<Reply> {
    title: string;
    search: string;
    listed: Listed<Reply>;
    tools: ComponentChildren;
    figures?: (reply: Reply) => Figure[];
    children: (reply: Reply) => ComponentChildren;
}

function Frame<Reply extends FleetAnswer>({ title, search, listed, tools, figures, children }: FrameProps<Reply>) {
    const { data, error } = listed.query;
    const summary = (reply: Reply) => {
        const { total, cores: all, services, duration_ns: length } = reply.fleet;
        const whole = {
            name: `All CPU of ${plural(services, 'service')}`,
            value: inCores(all, total),
            note: all === null ? 'the profiles state no duration' : `the mean over ${duration(length)}`,
        };
        return (
            <>
                <CoverageNotice of={[{ ...reply, total }]} />
                {services > 0 && <Figures figures={[...(figures?.(reply) ?? []), whole]} />}
                <LeftOut {...reply} />
            </>
        );
    };
    const controls = (
        <>
            {tools}
            <ListSearch list={listed.list} label={search} />
        </>
    );
    return (
        <>
            {data && !error && summary(data)}
            <Panel title={title} class="fleet-code two-lines" tools={controls}>
                <Loaded query={listed.query}>
                    {reply => (reply.fleet.services ? children(reply) : <NothingSelected what="CPU profiles" />)}
                </Loaded>
            </Panel>
        </>
    );
}

const Tabs = ({ value }: { value: string }) => (
    <Segments
        label="List"
        choices={[
            ['', 'Functions'],
            ['libraries', 'Libraries'],
        ]}
        value={value}
        onChange={list => go(listOf({ list }))}
    />
);

function FunctionList({ selection, library }: { selection: Parameters; library?: string }) {
    const listed = useListed<FleetFunctions>('fleet/functions', { ...selection, library }, '', [
        'self',
        'total',
        'services',
        'name',
    ]);
    const servicesOf = ({ name, file }: FleetFunction) => listOf({ function: name, file, exact: 'true', library });
    const table = (reply: FleetFunctions) => {
        const names = reply.functions.map(({ name }) => shortName(name));
        const name = (row: FleetFunction) => (
            <span class="function-name" title={row.name}>
                <LongName name={shortName(row.name)} among={names} />
                {row.file && <span class="note"> {row.file}</span>}
            </span>
        );
        return (
            <Table<FleetFunction>
                list={listed.list}
                total={reply.function_count}
                rows={reply.functions}
                columns={[
                    { title: 'Function', kind: 'name', sort: 'name', show: name, to: servicesOf },
                    ...costColumns(reply),
                    { title: 'Services', sort: 'services', show: row => count(row.services), to: servicesOf },
                    !library && {
                        title: 'Library',
                        kind: 'text',
                        minor: true,
                        show: row => (row.library === null ? 'Several' : libraryTitle(row.library)),
                        to: row => (row.library === null ? undefined : listOf({ library: row.library })),
                    },
                ]}
            />
        );
    };
    const tools = library ? (
        <Narrowing text={libraryTitle(library)} onLift={() => go(listOf({ list: 'libraries' }))} />
    ) : (
        <Tabs value="" />
    );
    return (
        <Frame title="Functions" search="Find a function" listed={listed} tools={tools}>
            {table}
        </Frame>
    );
}

function LibraryList({ selection }: { selection: Parameters }) {
    const listed = useListed<FleetLibraries>('fleet/libraries', selection, '', [
        'self',
        'total',
        'services',
        'name',
        'kind',
    ]);
    const table = (reply: FleetLibraries) => (
        <Table<FleetLibrary>
            list={listed.list}
            total={reply.library_count}
            rows={reply.libraries}
            columns={[
                {
                    title: 'Library',
                    kind: 'name',
                    sort: 'name',
                    show: row => libraryTitle(row.library!),
                    to: row => listOf({ library: row.library! }),
                },
                ...costColumns(reply),
                {
                    title: 'Services',
                    sort: 'services',
                    show: row => count(row.services),
                    to: row => listOf({ library: row.library!, list: 'services' }),
                },
                { title: 'Kind', kind: 'text', sort: 'kind', minor: true, show: row => kindOf(row.library!) },
            ]}
        />
    );
    return (
        <Frame title="Libraries" search="Find a library" listed={listed} tools={<Tabs value="libraries" />}>
            {table}
        </Frame>
    );
}

function ServiceList({ selection }: { selection: Parameters }) {
    const { selector, function: name, file, exact, library } = usePlace();
    const listed = useListed<FleetServices>(
        'fleet/services',
        { ...selection, function: name, file, exact, library },
        '',
        ['total', 'self', 'share', 'name'],
    );
    const own = ({ service_name }: FleetService) => withLabels(selector, { service_name });
    const table = (reply: FleetServices) => (
        <Table<FleetService>
            list={listed.list}
            total={reply.service_count}
            rows={reply.services}
            empty="No selected service has CPU time in it"
            columns={[
                {
                    title: 'Service',
                    kind: 'name',
                    sort: 'name',
                    show: row => row.service_name,
                    to: row =>
                        row.function
                            ? inView('explore', {
                                  selector: own(row),
                                  type: 'cpu',
                                  function: functionKey(row.function),
                              })
                            : listOf({ selector: own(row), library }),
                },
                ...costColumns(reply),
                {
                    title: 'Of the service',
                    hint: 'The total, as a share of that service’s CPU time',
                    sort: 'share',
                    show: row => percent(row.share),
                },
            ]}
        />
    );
    const chosen = [name, file, library && libraryTitle(library)].filter(Boolean).join(' · ');
    const figures = ({ self, total, self_cores, total_cores, fleet }: FleetServices): Figure[] => [
        { name: 'CPU in itself', value: inCores(self_cores, self), note: percent(self, fleet.total) },
        { name: 'CPU with what it calls', value: inCores(total_cores, total), note: percent(total, fleet.total) },
    ];
    const lift = () => go(listOf(name ? { library } : { list: 'libraries' }));
    return (
        <Frame
            title="Services that run it"
            search="Find a service"
            listed={listed}
            figures={figures}
            tools={<Narrowing text={chosen} onLift={lift} />}
        >
            {table}
        </Frame>
    );
}

export function Functions() {
    const place = usePlace();
    const selection = selectionOf(place);
    if (place.function || (place.library && place.list === 'services')) return <ServiceList selection={selection} />;
    if (place.list === 'libraries') return <LibraryList selection={selection} />;
    return <FunctionList selection={selection} library={place.library} />;
}
