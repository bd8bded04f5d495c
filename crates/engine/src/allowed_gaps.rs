//! Which of the values that a record lacks the job allows to be missing. The brake lets those be cleared.

use bydawn_core::format::RawRecord;
use bydawn_core::mapper::Mapper;

use crate::fields::{Fields, needed_inputs, with_used_fields};

/// Gives each input that may be missing a bit. Past 64 of them, some share one.
#[derive(Clone, Debug, Default)]
pub(crate) struct AllowedGaps {
    inputs: Vec<usize>,
    /// For each field, the bits of the inputs that it may lack.
    fields: Vec<u64>,
}

fn bit(place: usize) -> u64 {
    1 << (place % 64)
}

impl AllowedGaps {
    /// `accepted` names the fields and paths of `--accept-missing`.
    pub fn new(mapper: &dyn Mapper, accepted: &[String]) -> Self {
        let fields = Fields::of(mapper).all();
        let may_lack = |field: usize| {
            let needed = needed_inputs(mapper, field);
            let is_accepted = |input: &usize| {
                accepted.contains(&fields[field].name) || accepted.contains(&mapper.inputs()[*input].path)
            };
            let is_optional = field < mapper.columns().len() && mapper.has_value_when_missing(field);
            let optional = is_optional.then(|| mapper.own_input(field)).flatten();
            needed.iter().copied().filter(is_accepted).chain(optional).collect::<Vec<_>>()
        };
        let mut gaps = Self::default();
        for field in 0..fields.len() {
            let mut bits = 0;
            for input in with_used_fields(mapper, field).into_iter().flat_map(may_lack) {
                let place = gaps.inputs.iter().position(|known| *known == input).unwrap_or(gaps.inputs.len());
                gaps.inputs.extend((place == gaps.inputs.len()).then_some(input));
                bits |= bit(place);
            }
            gaps.fields.push(bits);
        }
        gaps
    }

    pub fn may_lack(&self, field: usize) -> bool {
        self.fields[field] != 0
    }

    /// The bits of the inputs that a record lacks.
    #[inline]
    pub fn of_record(&self, raw: &RawRecord) -> u64 {
        let missing = self.inputs.iter().enumerate().filter(|(_, input)| raw.is_missing(**input));
        missing.fold(0, |bits, (place, _)| bits | bit(place))
    }

    /// Whether a record with these bits lacks an input that the field may lack.
    pub fn explain(&self, bits: u64, field: usize) -> bool {
        bits & self.fields[field] != 0
    }
}
