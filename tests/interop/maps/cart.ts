export interface Item {
    price: number;
}

export class Cart {
    constructor(private readonly items: Item[]) {}

    total(): number {
        return this.items.map(item => checkedPrice(item)).reduce((sum, price) => sum + price, 0);
    }
}

function checkedPrice(item: Item): number {
    if (item.price < 0)
        throw new RangeError('a price is negative');
    return item.price;
}

export function weighDiscounts(milliseconds: number): number {
    let weight = 0;
    for (const end = Date.now() + milliseconds; Date.now() < end;)
        for (let step = 0; step < 1e5; step++)
            weight += Math.sqrt(step);
    return weight;
}
