// Added to cmd/compile, with the files beside it. The result is the program for go's -toolexec: it
// compiles the packages that regproof asks for and writes down their functions, and hands every
// other call to the tool that was meant.
//
// Invariant: it decides nothing, and the code that it compiles is what Go's own compiler makes.

package main

import (
	"cmd/compile/internal/base"
	"cmd/compile/internal/ssa"
	"cmd/compile/internal/ssagen"
	"cmp"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var (
	unfinished sync.Map // from *ssa.Func to *function
	finished   []*function
	finishing  sync.Mutex
)

func init() {
	os.Args = os.Args[1:]
	// This flag differs in each run, and is there only to make go's build cache miss.
	isOurs := func(arg string) bool { return strings.HasPrefix(arg, "-regproof-run=") }
	isAsked := slices.ContainsFunc(os.Args, isOurs)
	os.Args = slices.DeleteFunc(os.Args, isOurs)
	if !isAsked {
		runTool()
	}
	save := saveToOutput
	if folder, isSet := os.LookupEnv("REGPROOF_GO_FACTS"); isSet {
		packages, err := os.ReadFile(filepath.Join(folder, "packages"))
		check(err)
		index := slices.Index(strings.Split(string(packages), "\n"), os.Getenv("TOOLEXEC_IMPORTPATH"))
		if index < 0 {
			runTool()
		}
		save = func() { saveToFile(filepath.Join(folder, strconv.Itoa(index))) }
	}
	watch()
	base.AtExit(save)
}

func check(err error) {
	if err != nil {
		log.Fatal("regproof's exporter: ", err)
	}
}

func runTool() {
	files := []*os.File{os.Stdin, os.Stdout, os.Stderr}
	tool, err := os.StartProcess(os.Args[0], os.Args, &os.ProcAttr{Files: files})
	check(err)
	state, err := tool.Wait()
	check(err)
	os.Exit(state.ExitCode())
}

// watch takes four snapshots of each function: before flagalloc, before and after regalloc, and
// when its last block has become machine code.
func watch() {
	snapshot := func(f *ssa.Func) {
		it, _ := unfinished.Load(f)
		it.(*function).snapshot()
	}
	ssa.RegproofBefore("flagalloc", func(f *ssa.Func) {
		unfinished.Store(f, newFunction(f))
		snapshot(f)
	})
	ssa.RegproofBefore("regalloc", snapshot)
	ssa.RegproofAfter("regalloc", snapshot)
	for name, initialise := range archInits {
		archInits[name] = func(arch *ssagen.ArchInfo) {
			initialise(arch)
			generate := arch.SSAGenBlock
			arch.SSAGenBlock = func(s *ssagen.State, b, next *ssa.Block) {
				generate(s, b, next)
				if f := b.Func; b == f.Blocks[len(f.Blocks)-1] {
					snapshot(f)
					finish(f)
				}
			}
		}
	}
}

func finish(f *ssa.Func) {
	it, _ := unfinished.LoadAndDelete(f)
	done := it.(*function)
	done.close()
	finishing.Lock()
	defer finishing.Unlock()
	noteMachine(f.Config, done.ops)
	finished = append(finished, done)
}

func saveToOutput() {
	_, err := os.Stdout.Write(facts())
	check(err)
}

// saveToFile writes under another name first, so that regproof never finds half of a file.
func saveToFile(path string) {
	check(os.WriteFile(path+".part", facts(), 0o600))
	check(os.Rename(path+".part", path))
}

func facts() wire {
	finishing.Lock()
	defer finishing.Unlock()
	slices.SortFunc(finished, func(a, b *function) int {
		return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line), cmp.Compare(a.name, b.name))
	})
	var all wire
	all.number(len(finished))
	if len(finished) > 0 {
		all.machine()
	}
	for _, it := range finished {
		all.number(len(it.bytes))
		all = append(all, it.bytes...)
	}
	return all
}
