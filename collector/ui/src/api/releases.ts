import type { Stretch } from './costs';
import type { Diff } from './diff';
import type { Answer } from './replies';

interface Comparison extends Pick<Diff, 'verdict' | 'reason'> {
    type: string;
    counter?: string;
    complete: boolean;
    base: Stretch;
    candidate: Stretch;
}

export interface Release {
    service_name: string;
    version: string;
    /** These two are of its whole life, whatever the range. */
    first_ns: number;
    last_ns: number;
    instances: number;
    previous: string | null;
    /** If verdicts were asked for, and there is something to compare. */
    comparison?: Comparison;
}

/** By service, and then newest first. */
export interface Releases extends Answer {
    releases: Release[];
    release_count: number;
}
