//! Reports two bugs with Sentry's own SDK. Its arguments are the DSN, and "unwrapped", "wrapped" or "panics".

use std::{env, error::Error, io, panic};

// The second build has more lines here.

fn price(item: usize) -> u32 {
    [1, 2].to_vec()[item]
}

fn reserve(item: usize) -> u32 {
    [3, 4].to_vec()[item]
}

#[derive(Debug)]
struct Wrapper(Box<dyn Error>);

impl std::fmt::Display for Wrapper {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("checkout failed")
    }
}

impl Error for Wrapper {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.0)
    }
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    let _guard = sentry::init(arguments[1].as_str());
    if arguments[2] == "panics" {
        for bug in [price, reserve] {
            let _ = panic::catch_unwind(|| bug(arguments.len()));
        }
        return;
    }
    let bugs: [Box<dyn Error>; 2] =
        ["tea".parse::<u32>().unwrap_err().into(), io::Error::from_raw_os_error(2).into()];
    for bug in bugs {
        if arguments[2] == "wrapped" {
            sentry::capture_error(&Wrapper(bug));
        } else {
            sentry::capture_error(&*bug);
        }
    }
}
