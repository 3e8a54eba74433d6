language: rust
# The only ones that OSS-Fuzz supports for Rust.
sanitizers:
  - address
fuzzing_engines:
  - libfuzzer
