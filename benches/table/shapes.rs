//! Right listings of any size, in shapes that make dataflow slow.
//!
//! Each takes a number of instructions, keeps `%a` in `[0]`, and reads it at its last line.

/// Writes a listing of about this many instructions.
type Shape = fn(usize) -> String;

pub const ALL: [(&str, Shape); 12] = [
    ("a row of small loops", loops),
    ("one loop nest", nest),
    ("an irreducible graph", irreducible),
    ("one switch", switch),
    ("many values live through many blocks", live_through),
    ("one block", one_block),
    ("one chain of copies", copies),
    ("2,048-bit tuples, read in part", tuples),
    ("loops with partial writes", partial_writes),
    ("many values, many blocks and a slice", live_through_with_slice),
    ("one stack map with many roots", roots),
    ("a loop that rotates many parameters", rotation),
];

/// A list has at most 65,536 items. Each takes four instructions, and plain work makes up the rest.
const SIZE_PER_LIST_ITEM: usize = 16;

const LAST_LINE: &str = "ret %a(any)@[0]\n}\n";

/// `listing`, with the wrong slot in its last line.
pub fn spoiled(listing: &str) -> String {
    listing.replace(LAST_LINE, "ret %a(any)@[-8]\n}\n")
}

fn listing(body: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = (0..64).map(|part| format!("v{part}")).collect();
    let head = format!(
        "target shapes {{\nreg r0..r7 : 64\nreg v0..v63 : 32\nreg wide = {}\n\
         class gpr = r0..r7\nclass tuple = wide\n}}\n\
         fn f(%a:gpr(r0)) {{\nentry:\n+ [0] = copy r0\n",
        parts.join(" ")
    );
    [head].into_iter().chain(body).chain([LAST_LINE.into()]).collect()
}

/// Five instructions that reload `%a`, and spill and reload a value made from it.
fn work(id: usize) -> String {
    let slot = 8 + 8 * (id % 16);
    format!(
        "+ r1 = copy [0]\n%w{id}:gpr@r2 = op %a@r1\n+ [{slot}] = copy r2\n+ r3 = copy [{slot}]\n\
         use %w{id}@r3\n"
    )
}

fn loops(size: usize) -> String {
    listing((0..size / 8).map(|id| {
        format!(
            "jump -> head{id}(%a)\n+ edge 0: r4 = copy [0]\nhead{id}(%i{id}:gpr):\n{}\
             %n{id}:gpr@r4 = br %i{id}@r4 -> head{id}(%n{id}), after{id}\nafter{id}:\n",
            work(id)
        )
    }))
}

fn nest(size: usize) -> String {
    let depth = size / 7;
    let heads = (0..depth).map(|id| format!("jump -> head{id}\nhead{id}:\n{}", work(id)));
    let latches = (0..depth).rev().map(|id| format!("br -> head{id}, after{id}\nafter{id}:\n"));
    listing(heads.chain(latches))
}

fn irreducible(size: usize) -> String {
    let count = size / 6;
    let blocks = (0..count).map(|id| {
        format!("b{id}:\n{}br -> b{}, b{}\n", work(id), id + 1, (id * 7919 + 13) % count)
    });
    listing(["jump -> b0\n".into()].into_iter().chain(blocks).chain([format!("b{count}:\n")]))
}

fn switch(size: usize) -> String {
    let arms = 0..size / 6;
    let labels: Vec<_> = arms.clone().map(|id| format!("arm{id}")).collect();
    let arms = arms.map(|id| format!("arm{id}:\n{}jump -> join(%w{id})\n", work(id)));
    let head = format!("switch %a@r0 -> {}\n", labels.join(", "));
    listing([head].into_iter().chain(arms).chain(["join(%j:gpr):\nuse %j@r2\n".into()]))
}

fn live_through(size: usize) -> String {
    let values = 0..size / 12;
    let spills =
        values.clone().map(|id| format!("%v{id}:gpr@r1 = op\n+ [{}] = copy r1\n", slot(id)));
    let diamonds = values.clone().map(|id| {
        format!("br -> side{id}, join{id}\nside{id}:\n{}jump -> join{id}\njoin{id}:\n", work(id))
    });
    let reloads = values.map(|id| format!("+ r1 = copy [{}]\nuse %v{id}@r1\n", slot(id)));
    listing(spills.chain(diamonds).chain(reloads))
}

fn one_block(size: usize) -> String {
    listing((0..size / 5).map(work))
}

fn copies(size: usize) -> String {
    let count = size / 2;
    let chain = (0..count).map(|id| {
        format!("- %c{}:gpr = copy %c{id}\n+ r{} = copy r{}\n", id + 1, (id + 1) % 8, id % 8)
    });
    let last = format!("use %c{count}@r{}\n", count % 8);
    listing(["- %c0:gpr = copy %a\n".into()].into_iter().chain(chain).chain([last]))
}

fn tuples(size: usize) -> String {
    listing((0..size / 20).map(|id| {
        let (part, lo) = (id % 64, id % 64 * 32);
        format!(
            "%t{id}:tuple@wide = op\n+ [256] = copy wide\ncall clobbers(wide)\n{}{}{}\
             + wide = copy [256]\nuse %t{id}[{lo}:{}]@v{part}\n",
            work(3 * id),
            work(3 * id + 1),
            work(3 * id + 2),
            lo + 32
        )
    }))
}

fn partial_writes(size: usize) -> String {
    listing((0..size / 10).map(|id| {
        format!(
            "%p{id}:gpr@r5 = op\njump -> head{id}\nhead{id}:\n{}%p{id}[0:8]@r5[0:8] = op %p{id}@r5\n\
             br -> head{id}, after{id}\nafter{id}:\nuse %p{id}@r5\n",
            work(id)
        )
    }))
}

fn live_through_with_slice(size: usize) -> String {
    live_through(size)
        .replace(LAST_LINE, &format!("+ r1 = copy [0]\nuse %a[0:8]@r1[0:8]\n{LAST_LINE}"))
}

fn slot(id: usize) -> usize {
    256 + 8 * id
}

fn roots(size: usize) -> String {
    let values = 0..size / SIZE_PER_LIST_ITEM;
    let spills =
        values.clone().map(|id| format!("%o{id}:gpr ref@r1 = new\n+ [{}] = copy r1\n", slot(id)));
    let roots: Vec<_> = values.clone().map(|id| format!("[{}]:64", slot(id))).collect();
    let spills = spills.chain([format!("poll roots({})\n", roots.join(", "))]);
    let reloads = values.map(|id| format!("+ r1 = copy [{}]\nuse %o{id}@r1\n", slot(id)));
    listing(spills.chain(reloads).chain((0..size * 3 / 20).map(work)))
}

fn rotation(size: usize) -> String {
    let count = size / SIZE_PER_LIST_ITEM;
    let list = |name: &dyn Fn(usize) -> String| Vec::from_iter((0..count).map(name)).join(", ");
    let spills = (0..count).map(|id| format!("%v{id}:gpr@r1 = op\n+ [{}] = copy r1\n", slot(id)));
    let head = format!(
        "jump -> head({})\nhead({}):\n+ r2 = copy [{}]\nbr %p0@r2 -> again, after\nagain:\n",
        list(&|id| format!("%v{id}")),
        list(&|id| format!("%p{id}:gpr")),
        slot(0),
    );
    let moves = (1..count)
        .map(|id| format!("+ r1 = copy [{}]\n+ [{}] = copy r1\n", slot(id), slot(id - 1)));
    let tail = format!(
        "+ [{}] = copy r2\njump -> head({})\nafter:\n",
        slot(count - 1),
        list(&|id| format!("%p{}", (id + 1) % count)),
    );
    listing(spills.chain([head]).chain(moves).chain([tail]).chain((0..size * 3 / 20).map(work)))
}
