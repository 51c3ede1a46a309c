/* The replies of /v1/clients, /v1/orders and /v1/targets. */
import type { Labels } from './replies';

export interface Client {
    labels: Labels;
    library: string | null;
    state: string | null;
    rate: number | null;
    max_rate: number | null;
    steering: boolean;
    /** The capture that it says it follows. */
    order: string | null;
    /** What the orders in force ask of it. */
    ordered: 'capture' | 'disable' | null;
    last_seen_ns: number;
}

export interface Clients {
    count: number;
    clients: Client[];
}

export interface Order {
    id: string;
    action: 'capture' | 'stop' | 'disable' | 'enable';
    selector: string;
    /** For an order that names instances: by service, the first of them. */
    instances?: Record<string, string[]>;
    instance_count?: number;
    rate: number | null;
    created_ns: number;
    expires_ns: number | null;
}

export interface StandingOrder extends Order {
    remaining_ns: number | null;
    selected_clients: number;
    clients: number;
}

export interface Orders {
    orders: StandingOrder[];
    finished: Order[];
}

export interface Receipt {
    clients: number;
    disabled_clients: number;
}

export type Health = 'up' | 'partial' | 'down' | 'unknown';

export interface Target {
    url: string;
    labels: Labels;
    health: Health;
    interval_ns: number;
    last_scrape_ns: number | null;
    profiles: { name: string; error: string | null }[];
}

export interface TargetSource {
    number: number;
    kind: string;
    error: string | null;
    skipped: { name: string; count: number; reason: string }[];
}

export interface Targets {
    target_count: number;
    health_counts: Record<Health, number>;
    targets: Target[];
    discovery?: TargetSource[];
}
