/* The reply of /v1/services. */
import type { Answer } from './replies';

export type Measure = 'cpu' | 'memory' | 'slow' | 'crashes';

export interface Service extends Record<Measure, number | null> {
    name: string;
    /** `inuse_space`, or the name of a gauge. */
    memory_source: string | null;
    points?: Partial<Record<Measure, [time: number, value: number][]>>;
}

interface ServicePage {
    service_count: number;
    services: Service[];
}

export interface Services extends Answer, ServicePage {
    /** Whatever the search. */
    selected_count: number;
    step_ns?: number;
    highest?: Record<Measure, ServicePage>;
}
