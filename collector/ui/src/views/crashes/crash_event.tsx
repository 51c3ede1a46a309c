/* What a crash's event says beyond its stacks: breadcrumbs, the request, the user and the rest. */
import type { Breadcrumb, Crash, SentValues } from '../../api/crashes';
import { duration, MISSING, signed } from '../../format/units';
import { Facts, Panel, type Fact } from '../../parts/panel';
import { Table } from '../../parts/table';

const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));

export const factsOf = (values: SentValues): Fact[] =>
    Object.entries(values ?? {}).map(([name, value]) => [name, textOf(value)]);

/** A panel, unless it would be empty. */
function FactPanel({ title, facts }: { title: string; facts: Fact[] }) {
    return facts.length ? (
        <Panel title={title} class="padded">
            <Facts facts={facts} />
        </Panel>
    ) : null;
}

function requestFacts({ request }: Crash): Fact[] {
    if (!request) return [];
    const { method, url, query_string, cookies, data, headers, env } = request;
    const parts = { Method: method, URL: url, Query: query_string, Cookies: cookies, Body: data };
    const given = Object.fromEntries(Object.entries(parts).filter(([, value]) => value !== null && value !== ''));
    return [given, headers, env].flatMap(factsOf);
}

function contextFacts({ contexts }: Crash): Fact[] {
    return Object.entries(contexts ?? {}).flatMap(([context, values]) =>
        typeof values === 'object' && !Array.isArray(values)
            ? factsOf(values as SentValues).map(([name, value]): Fact => [`${context}.${name}`, value])
            : factsOf({ [context]: values }),
    );
}

function Breadcrumbs({ crash }: { crash: Crash }) {
    const describe = ({ message, data }: Breadcrumb) =>
        [message, ...factsOf(data).map(([name, value]) => `${name}=${value}`)].filter(Boolean).join(' ');
    const when = ({ time_ns }: Breadcrumb) =>
        time_ns === null ? MISSING : signed(Math.round((time_ns - crash.time_ns) / 1e6) * 1e6, duration);
    return (
        <Panel title="Breadcrumbs" note="newest first">
            <Table
                rows={crash.breadcrumbs.toReversed()}
                columns={[
                    { title: 'When', show: when },
                    { title: 'Category', kind: 'text', show: ({ category, type }) => category ?? type },
                    { title: 'Level', kind: 'text', show: ({ level }) => level },
                    { title: 'What', kind: 'name', show: crumb => <div class="wraps">{describe(crumb)}</div> },
                ]}
            />
        </Panel>
    );
}

export function CrashEvent({ crash }: { crash: Crash }) {
    return (
        <>
            {crash.breadcrumbs.length > 0 && <Breadcrumbs crash={crash} />}
            <FactPanel title="Request" facts={requestFacts(crash)} />
            <FactPanel title="User" facts={factsOf(crash.user)} />
            <FactPanel title="Extra" facts={factsOf(crash.extra)} />
            <FactPanel title="Contexts" facts={contextFacts(crash)} />
        </>
    );
}
