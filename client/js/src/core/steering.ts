// The orders that ride on the collector's replies.

import type { Settings } from './options.js';

const INTERVAL_MS_MIN = 100;

/** What the client should be doing. */
export interface Plan {
    enabled: boolean;
    rate: number;
    uploadIntervalMs: number;
    order: string;
    /** By performance.now(). */
    untilMs: number;
}

interface Orders {
    enabled?: unknown;
    capture?: { id?: unknown; rate?: unknown; remaining_ms?: unknown; upload_interval_ms?: unknown } | null;
}

export class Steering {
    private usual: Plan;
    private capture?: Plan;

    constructor(private readonly settings: Settings) {
        const { rate, uploadIntervalMs } = settings;
        this.usual = { enabled: true, rate, uploadIntervalMs, order: '', untilMs: Infinity };
    }

    plan(): Plan {
        return this.capture && performance.now() < this.capture.untilMs ? this.capture : this.usual;
    }

    /** A reply that is not understood changes nothing. */
    listen(reply: string, ageMs: number): void {
        let orders: Orders | undefined;
        try {
            orders = (JSON.parse(reply) as { steering?: Orders }).steering;
        } catch {
            return;
        }
        if (!this.settings.steering || !orders || typeof orders !== 'object') {
            return;
        }
        const usual = { ...this.usual, enabled: orders.enabled !== false };
        let capture: Plan | undefined;
        if (orders.capture && usual.enabled) {
            const { id, rate, remaining_ms: remainingMs, upload_interval_ms: intervalMs } = orders.capture;
            if (typeof id !== 'string' || !/^[\w-]{1,64}$/.test(id) || typeof rate !== 'number'
                || typeof remainingMs !== 'number') {
                return;
            }
            capture = {
                enabled: true,
                rate: Math.min(Math.max(1, Math.round(rate)), this.settings.maxRate),
                uploadIntervalMs: Math.max(INTERVAL_MS_MIN,
                                           Math.min(Number(intervalMs) || Infinity, usual.uploadIntervalMs)),
                order: id,
                untilMs: performance.now() - ageMs + remainingMs,
            };
        }
        [this.usual, this.capture] = [usual, capture];
    }

    header(library: string, state: string, { rate, order }: Plan): string {
        const ceiling = this.settings.steering ? `max_rate=${this.settings.maxRate}` : 'steering=off';
        return `library=${library}; state=${state}; rate=${rate}; ${ceiling}${order && `; order=${order}`}`;
    }
}
