//! Where accesses through a register go, and what moving the frame register does.

use super::{Execution, differs};
use crate::evaluate::frame_location;
use crate::limits::MAX_CLOBBER_WIDTH;
use crate::{Bits, Failure, Integer, Location, Operand, Reading, Site};

impl Execution<'_> {
    /// Where `operand` is in the machine, with any address worked out from what its base holds.
    pub(super) fn locate(
        &mut self,
        site: Site,
        operand: &Operand,
    ) -> Result<Option<Location>, Box<Failure>> {
        let target = self.target;
        let location = operand.held_in(target);
        let Some(((location, (base, displacement)), frame)) =
            location.zip(location.and_then(Location::address)).zip(target.frame_base())
        else {
            return Ok(location);
        };
        let origin = self.state.read_on_entry(target.whole(frame.register));
        let distance = self.state.read(target.whole(base)).sub(&origin);
        let earlier =
            self.addresses.entry((site, location)).or_insert_with(|| distance.clone()).clone();
        let what =
            || format!("the base of `{}`, less the frame's address,", location.display(target));
        match frame_location(&distance, displacement, location.width()) {
            Some(plain) if distance == earlier => Ok(Some(plain)),
            Some(_) => Err(self.difference(
                site,
                Reading::Base(base),
                &what(),
                "at another time",
                &earlier.into(),
                &distance,
            )),
            None => {
                let start = Bits::zero(distance.width()).into();
                let mut failure =
                    self.difference(site, Reading::Base(base), "", "", &start, &distance);
                failure.message =
                    format!("{} holds {distance}, which is far outside the frame", what());
                Err(failure)
            }
        }
    }

    /// An instruction with effects must find the frame register where the original has it.
    pub(super) fn check_balance(&mut self, site: Site) -> Result<(), Box<Failure>> {
        let Some(whole) = self.function.pushed_register(self.target) else { return Ok(()) };
        let Some(reg) = whole.register() else { return Ok(()) };
        let (mut expected, found) =
            (self.state.read_original(&Operand::Physical(reg)), self.state.read(whole));
        self.choices.settle(&mut expected, Some(&found));
        if !differs(&expected, &found) {
            return Ok(());
        }
        let what = format!("the frame register `{}`", self.target[reg].name());
        Err(self.difference(
            site,
            Reading::FrameRegister(reg),
            &what,
            "in the original",
            &expected,
            &found,
        ))
    }

    /// The frame bytes that the stack gives up if inserted code writes `bits` to `location`.
    pub(super) fn popped(&self, location: Location, bits: &Bits) -> Option<Location> {
        self.function.pushed_register(self.target).filter(|&it| it == location)?;
        let before = self.state.read(location);
        let bytes = u32::try_from(Integer::signed(&bits.sub(&before)).to_i64()?).ok()?;
        let width = bytes.checked_mul(8).filter(|&width| width <= MAX_CLOBBER_WIDTH)?;
        frame_location(&before.sub(&self.state.read_on_entry(location)), 0, width)
    }
}
