import type { Answer } from './replies';

export interface Release {
    service_name: string;
    version: string;
    /** These two are of its whole life, whatever the range. */
    first_ns: number;
    last_ns: number;
    instances: number;
    previous: string | null;
}

/** By service, and then newest first. */
export interface Releases extends Answer {
    releases: Release[];
    release_count: number;
}
