use bytes::Buf;
use criterion::Criterion;
use towline_message::Destination;
use towline_openwire::{Decoder, Encoder, Envelope, Format, Frame, Options, Output};

pub(crate) fn measure(criterion: &mut Criterion) {
    let frame = Frame::one_way(Envelope::new(crate::order(&Destination::queue("orders"), 7).into()));
    let tight = Options::default().negotiate(&Options::default());
    for (name, format) in [("tight", tight), ("loose", Format { tight: false, cache_slots: 0, ..tight })] {
        let (mut encoder, mut decoder, mut output) = (Encoder::new(format), Decoder::new(format), Output::new());
        // The first frame fills both caches.
        let [first, later] = [(); 2].map(|()| {
            encoder.encode(&frame, &mut output).unwrap();
            output.copy_to_bytes(output.remaining())
        });
        decoder.decode(&first).unwrap();

        criterion.bench_function(&format!("codec/decode {name}"), |b| b.iter(|| decoder.decode(&later).unwrap()));
        criterion.bench_function(&format!("codec/encode {name}"), |b| {
            b.iter(|| {
                encoder.encode(&frame, &mut output).unwrap();
                output.advance(output.remaining());
            });
        });
    }
}
