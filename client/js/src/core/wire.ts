// Writes protobuf fields into a buffer that grows. A value of undefined gives no field.

/** Up to here, copying byte by byte costs less than making a view. */
const SHORT_BYTES_MAX = 64;

const encoder = new TextEncoder();
const scratch = new DataView(new ArrayBuffer(8));

/** How a sint64 is written. It is exact up to 2^52, and clamped past that. */
export function zigzag(value: number): number {
    const whole = Math.max(-(2 ** 52), Math.min(Math.round(value), 2 ** 52));
    return whole >= 0 ? 2 * whole : -2 * whole - 1;
}

export class Writer {
    private buffer = new Uint8Array(128);
    size = 0;

    bytes(): Uint8Array {
        return this.buffer.subarray(0, this.size);
    }

    clear(): this {
        this.size = 0;
        return this;
    }

    private reserve(more: number): void {
        if (this.size + more > this.buffer.length) {
            const larger = new Uint8Array(2 * (this.size + more));
            larger.set(this.bytes());
            this.buffer = larger;
        }
    }

    varint(value: number): this {
        this.reserve(10);
        // `&` keeps the low bits of any whole number, and is much quicker than the remainder of a large one.
        for (; value > 127; value = Math.floor(value / 128)) {
            this.buffer[this.size++] = (value & 127) | 128;
        }
        this.buffer[this.size++] = value;
        return this;
    }

    append(bytes: Uint8Array): this {
        this.reserve(bytes.length);
        this.buffer.set(bytes, this.size);
        this.size += bytes.length;
        return this;
    }

    /** The value is rounded, and a negative one counts as 0. */
    number(field: number, value: number | undefined): this {
        return value === undefined ? this : this.varint(field * 8).varint(Math.max(0, Math.round(value)));
    }

    /** To a row of a table, where 0 means none. */
    reference(field: number, row: number | undefined): this {
        return row ? this.number(field, row) : this;
    }

    double(field: number, value: number): this {
        scratch.setFloat64(0, value, true);
        return this.varint(field * 8 + 1).append(new Uint8Array(scratch.buffer));
    }

    nested(field: number, body: Writer | Uint8Array): this {
        if (body instanceof Writer && body.size <= SHORT_BYTES_MAX) {
            this.varint(field * 8 + 2).varint(body.size).reserve(body.size);
            for (let index = 0; index < body.size; index++) {
                this.buffer[this.size++] = body.buffer[index]!;
            }
            return this;
        }
        const bytes = body instanceof Writer ? body.bytes() : body;
        return this.varint(field * 8 + 2).varint(bytes.length).append(bytes);
    }

    text(field: number, value: string): this {
        return this.nested(field, encoder.encode(value));
    }

    packed(field: number, values: Iterable<number>): this {
        const column = new Writer();
        for (const value of values) {
            column.varint(value);
        }
        return this.nested(field, column);
    }
}
