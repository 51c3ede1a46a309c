/* The replies of /v1/fleet/. */
import type { Answer, Code } from './replies';

/** CPU time in nanoseconds, and in cores unless no upload states a duration. */
export interface Cost {
    self: number;
    total: number;
    self_cores: number | null;
    total_cores: number | null;
}

export interface FleetLibrary extends Cost {
    /** KIND or KIND:NAME. Null for a function that is in several. */
    library: string | null;
    services: number;
}

export type FleetFunction = FleetLibrary & Code;

export interface FleetService extends Cost {
    service_name: string;
    share: number;
    function?: Code;
}

export interface FleetAnswer extends Answer {
    fleet: {
        total: number;
        cores: number | null;
        duration_ns: number;
        services: number;
        left_out_count: number;
        left_out: { service_name: string; type: string }[];
    };
}

export interface FleetFunctions extends FleetAnswer {
    function_count: number;
    functions: FleetFunction[];
}

export interface FleetLibraries extends FleetAnswer {
    library_count: number;
    libraries: FleetLibrary[];
}

export interface FleetServices extends FleetAnswer, Cost {
    service_count: number;
    services: FleetService[];
}
