//! The command and the library as their users meet them.

mod browser;
mod campaign;
mod check;
mod children;
mod cranelift;
mod findings;
mod gate;
mod go;
mod known;
mod layers;
mod library;
mod llvm;
mod manual;
mod pages;
mod pairs;
mod pipeline;
mod reports;
mod sandbox;
mod selftest;
