#!/usr/bin/env bash
# Builds the fuzz targets into $OUT, for ClusterFuzzLite and OSS-Fuzz. Run it in the repository.
set -euo pipefail
: "${OUT:?name the folder for the fuzzers}"

host=$(rustc -vV | sed -n 's/^host: //p')
# The images set SANITIZER, which needs their nightly Rust. They choose it with RUSTUP_TOOLCHAIN, which
# outranks any rust-toolchain file, so name no toolchain here. Anywhere else, stable Rust will do.
cargo fuzz build -O --debug-assertions --sanitizer "${SANITIZER:-none}"

mkdir -p "$OUT"
for source in fuzz/fuzz_targets/*.rs; do
  target=$(basename "$source" .rs)
  # These crash at once, as they should, and the services refuse a fuzzer that does.
  [[ $target == faulty || $target == regalloc2_* ]] && continue
  # This one needs an LLVM, which they do not have where it runs.
  [[ $target == llvm_* ]] && continue
  cp "fuzz/target/$host/release/$target" "$OUT/"
  printf '[libfuzzer]\nmax_len = 8192\nlen_control = 0\n' >"$OUT/$target.options"
done

cp fuzz/parser.dict "$OUT/"
rm -f "$OUT/parser_seed_corpus.zip"
find verify -name '*.rp' | sort | zip -q -@ "$OUT/parser_seed_corpus.zip"
