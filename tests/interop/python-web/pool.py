import multiprocessing
import sys

import shop


def order(number):
    return shop.checkout()


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(set(pool.map(order, range(60))))
