//! The hash ring, point for point as Dubbo builds it.

use md5::{Digest, Md5};

use crate::Request;

pub(crate) struct Ring {
    /// Each point and its member's position in the list.
    points: Vec<(u32, u32)>,
}

impl Ring {
    pub(crate) fn new<'a>(addresses: impl Iterator<Item = &'a str>, nodes: u32) -> Self {
        let mut points = Vec::new();
        for (member, address) in (0..).zip(addresses) {
            for replica in 0..nodes / 4 {
                let digest = Md5::digest(format!("{address}{replica}"));
                points.extend(digest.as_chunks().0.iter().map(|&bytes| (u32::from_le_bytes(bytes), member)));
            }
        }
        // Where points collide, Java keeps the later member. The others stay behind it, so that skipping members gives
        // what a ring built without them would.
        points.sort_unstable_by_key(|&(point, member)| (point, std::cmp::Reverse(member)));
        Self { points }
    }

    /// The members' positions, once round from the request's point.
    pub(crate) fn walk(&self, request: &impl Request, arguments: &[usize]) -> impl Iterator<Item = usize> {
        let mut key = Md5::new();
        arguments.iter().filter_map(|&index| request.argument(index)).for_each(|text| key.update(text.as_bytes()));
        let point = u32::from_le_bytes(key.finalize().as_chunks().0[0]);
        let (before, after) = self.points.split_at(self.points.partition_point(|&(other, _)| other < point));
        after.iter().chain(before).map(|&(_, member)| member as usize)
    }
}
