/* The replies of /v1/routes and /v1/growth. */
import type { Answer } from './replies';

export interface Stretch {
    from_ns: number;
    until_ns: number;
}

export interface Measured extends Stretch {
    /** Older uploads of the selection were left out. */
    cut: boolean;
}

interface RequestCost {
    cpu: number;
    requests: number;
    cpu_per_request: number | null;
}

export interface RouteCost extends RequestCost {
    route: string | null;
}

export interface Routes extends Answer, RequestCost {
    measured: Measured;
    counter: string | null;
    route_count: number;
    routes: RouteCost[];
}

export interface GrowingSite {
    name: string;
    bytes_per_hour: number;
    bytes: number;
    steady: boolean;
}

export interface Growth extends Answer {
    measured: Measured;
    snapshots: number;
    instances: number;
    examined: number;
    site_count: number;
    sites: GrowingSite[];
}
