//! Functions and their allocations, as plain data.
//!
//! One type, [`Function`], serves before and after allocation. Nothing here checks anything:
//! [`validate`](crate::validate) does, and every judge calls it first.

mod clauses;
mod constant;
mod function;
mod ids;
mod inst;
mod location;
mod opcode;
mod operand;
mod original;
mod signature;

pub use clauses::{Clauses, DerivedRoot, FoldedLoad, Reach};
pub use constant::{Constant, Integer};
pub use function::{Block, Edge, Function, Limit, Param, Site, VRegInfo};
pub(crate) use ids::typed_index;
pub use ids::{BankId, BlockId, ClassId, PReg, RegRef, SourcePos, VReg};
pub use inst::{Inst, Status};
pub use location::{BitRange, Location};
pub use opcode::{Known, Opcode};
pub use operand::{Constraints, Operand, Place, VirtualOperand};
pub(crate) use signature::Signature;
