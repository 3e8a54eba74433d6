//! Every pass that LLVM runs round `llvm-greedy` is right.
#![no_main]

regproof_fuzz::target!("llvm-greedy");
