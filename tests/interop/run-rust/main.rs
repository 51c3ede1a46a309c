//! A program that knows nothing of Stackwell. It does what its first argument names.
use std::collections::BTreeSet;
use std::{env, panic, process, thread};

#[inline(never)]
fn mix(mut value: u64, rounds: u64) -> u64 {
    for _ in 0..rounds {
        value = value.wrapping_mul(6364136223846793005).wrapping_add(value >> 7);
    }
    value
}

#[inline(never)]
fn serve(number: u64) -> u64 {
    let seen: BTreeSet<u64> = (0..300_000).map(|key| mix(key, 3)).collect();
    mix(number + 1, 200_000_000) % 1000 + seen.len() as u64
}

#[inline(never)]
fn fail(coins: usize) {
    assert!(coins > 5, "the till has {} coins", coins);
}

#[inline(never)]
fn descend(depth: usize) -> usize {
    let ballast = [depth; 64];
    if depth == usize::MAX {
        return 0;
    }
    descend(depth + 1) ^ unsafe { std::ptr::read_volatile(&ballast[depth % 64]) }
}

fn main() {
    let count = env::args().count();
    match env::args().nth(1).unwrap().as_str() {
        "work" => {
            let workers: Vec<_> = (0..4).map(|number| thread::spawn(move || serve(number))).collect();
            println!("{:?}", workers.into_iter().map(|worker| worker.join().unwrap()).collect::<Vec<_>>());
        }
        "worker" => panic::resume_unwind(thread::spawn(move || fail(count)).join().unwrap_err()),
        "recover" => process::exit(panic::catch_unwind(|| fail(count)).is_err() as i32),
        "status" => process::exit(101),
        "overflow" => println!("{}", descend(count)),
        _ => fail(count),
    }
}
