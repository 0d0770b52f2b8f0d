//! Arrays, transfers, element types and the one-line helpers.

use crate::support::assert_fails;
use anyhow::Result;
use inbounds::{CostVolume, Device, Error, Mode, Stream};
use test_kernels::{THREADS, sound};

register!(All: transfers_round_trip, every_element_size, all_of_shared_memory, empty_inputs_launch_nothing);
register!(CpuAndGpu: fault_1_a_host_buffer_may_be_freed_during_its_copy, fault_2_an_array_of_another_device_is_an_error);
register!(CpuAndGpu: ndarray_in_any_order, bad_shapes_and_views);
register!(Cpu: one_line_helpers);

fn transfers_round_trip(stream: &Stream) -> Result<()> {
    // Around the size of a staging buffer, and several of them.
    for len in [0, 1, (1 << 20) - 1, 1 << 20, (1 << 20) + 1, 3_500_000] {
        let values: Vec<u32> = (1..=len).collect();
        let (array, mut copy) =
            (stream.upload([values.len()], &values)?, stream.zeros([values.len()])?);
        assert!(stream.download(&copy)?.iter().all(|&value: &u32| value == 0));
        stream.copy(&array, &mut copy)?;
        assert!(stream.download(&copy)? == values);
        let mut received = vec![0; values.len()];
        stream.download_into(&copy, &mut received)?;
        assert!(received == values);
        stream.set_zero(&mut copy)?;
        assert!(stream.download(&copy)?.iter().all(|&value| value == 0));
    }
    Ok(())
}

/// Also the body of a test against the fake driver, which delays every copy as long as it can.
pub fn fault_1_a_host_buffer_may_be_freed_during_its_copy(stream: &Stream) -> Result<()> {
    let (busy, mut arrays) = (stream.device().stream()?, Vec::new());
    busy.launch(sound::slow_copy, 1, (2_000_000, &busy.zeros([1])?, &mut busy.zeros([1])?))?;
    for round in 1..6u8 {
        let mut host = vec![round; 3 << 20];
        arrays.push(busy.upload([host.len()], &host)?);
        host.fill(0xee);
        drop(std::hint::black_box(host));
    }
    // Nothing that a destructor does is needed for safety.
    std::mem::forget(busy);
    for (array, round) in arrays.iter().zip(1..) {
        assert!(stream.download(array)?.iter().all(|&byte| byte == round));
    }
    Ok(())
}

fn fault_2_an_array_of_another_device_is_an_error(stream: &Stream) -> Result<()> {
    let elsewhere = Device::checking_cpu().stream()?;
    let (foreign, own) = (elsewhere.zeros::<f32, 1>([4])?, stream.zeros::<f32, 1>([4])?);
    let message =
        |name| format!("`{name}` is on cpu:check, but the stream is on {}", stream.device());
    assert_fails(stream.convolve(&own, &foreign, Mode::Same), &message("filter"));
    assert_fails(stream.depth_mask_into(&own, &mut elsewhere.zeros([4])?), &message("mask"));
    assert_fails(stream.download(&foreign), &message("array"));
    assert_fails(
        stream.launch(sound::slow_copy, 0, (0, &foreign, &mut stream.zeros([4])?)),
        &message("input"),
    );
    assert_fails(
        stream.upload_records::<particles::Particle>([(0, &[&foreign])]),
        &message("records"),
    );
    let (a, b) = (own.strided(0, [1; 4], [0; 4])?, foreign.strided(0, [1; 4], [0; 4])?);
    assert_fails(stream.cost_volume(a, b, &CostVolume::new([1, 1])), &message("b"));
    assert!(matches!(elsewhere.depth_mask(&own), Err(Error::WrongDevice { .. })));
    Ok(())
}

fn every_element_size(stream: &Stream) -> Result<()> {
    macro_rules! check {
        ($kernel:path, $zero:expr, $value:expr) => {
            let values: Vec<_> = (1..=50).map($value).collect();
            let mut cells = stream.zeros([THREADS])?;
            stream.launch($kernel, 1, (&stream.upload([50], &values)?, &mut cells))?;
            let want: Vec<_> =
                std::iter::repeat_n($zero, THREADS - 50).chain(values.into_iter().rev()).collect();
            assert_eq!(stream.download(&cells)?, want);
        };
    }
    check!(sound::reverse_i8, 0, |i: i8| -i);
    check!(sound::reverse_u16, 0, |i: u16| i * 1001);
    check!(sound::reverse_f32, 0.0, |i: u8| 1.0 / f32::from(i));
    check!(sound::reverse_f64, 0.0, |i: u8| 1.0 / f64::from(i));
    check!(sound::reverse_quad, [0; 4], |i: i32| [i, -i, i << 20, 7]);
    Ok(())
}

fn all_of_shared_memory(stream: &Stream) -> Result<()> {
    let mut output = stream.zeros([1024])?;
    stream.launch(sound::fill_shared, 1, (200, [1000, 7, 50_000], &mut output))?;
    assert_eq!(stream.download(&output)?, [51_200; 1024]);
    Ok(())
}

fn empty_inputs_launch_nothing(stream: &Stream) -> Result<()> {
    let (filter, layer) = (stream.upload([3], &[1.0; 3])?, CostVolume::new([3, 3]));
    for shape in [[0, 2, 3, 4], [1, 2, 0, 4], [1, 2, 3, 0]] {
        let mut empty = stream.zeros::<f32, 4>(shape)?;
        assert!(
            stream.convolve(&empty, &filter, Mode::Full)?.is_empty()
                && stream.depth_mask(&empty)?.is_empty()
        );
        stream.depth_mask_in_place(&mut empty)?;
        let volume = stream.cost_volume(&empty, &empty, &layer)?;
        assert!(
            volume.is_empty()
                && stream.cost_volume_backward(&empty, &empty, &volume, &layer)?.0.is_empty()
        );
    }
    let outputs = stream.convolve_ragged(&stream.zeros_ragged([0, 0])?, &filter, Mode::Full)?;
    assert_eq!(stream.download_ragged(&outputs)?, [[]; 2]);
    assert_eq!(stream.counters().launches, 0);
    Ok(())
}

fn ndarray_in_any_order(stream: &Stream) -> Result<()> {
    let values = ndarray::array![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    for view in [values.view(), values.t(), values.slice(ndarray::s![..;-1, ..;2])] {
        assert_eq!(stream.download_ndarray(&stream.upload_ndarray(&view)?)?, view);
    }
    Ok(())
}

fn bad_shapes_and_views(stream: &Stream) -> Result<()> {
    assert_fails(
        stream.upload([2, 3], &[0u8; 5]),
        "`values` has 5 elements, but shape [2, 3] has 6",
    );
    assert_fails(
        stream.zeros::<f32, 2>([1 << 32, 1 << 32]),
        "the size in bytes of shape [4294967296, 4294967296] is past the limit of 9223372036854775807",
    );
    assert!(matches!(stream.zeros_ragged::<f32>([usize::MAX, 2]), Err(Error::TooLarge { .. })));
    let mut array = stream.zeros::<f32, 2>([2, 3])?;
    assert_fails(array.view().slice(2, 0..1), "`axis` is 2, but the array has rank 2");
    assert_fails(array.view().slice(1, 2..4), "`range` is 2..4, but axis 1 has length 3");
    assert_fails(array.strided(1, [3], [-1]), "`strides` reach elements -1 to 1 of an array of 6");
    assert_fails(
        array.strided_mut(0, [2], [0]),
        "`strides` [0] could write an element twice in shape [2]",
    );
    assert_fails(
        stream.launch(sound::fill_pattern, 1 << 31, (0.0, &mut stream.zeros([1])?)),
        "a launch of 2147483648 blocks is past the limit of 2147483647",
    );
    Ok(())
}

fn one_line_helpers(_: &Stream) -> Result<()> {
    let (x, h) = ([1.0, 2.0, 3.0], [1.0, 10.0]);
    assert_eq!(inbounds::convolve(&x, &h, Mode::Full)?, [1.0, 12.0, 23.0, 30.0]);
    assert_eq!(inbounds::correlate(&x, &h, Mode::Full)?, [10.0, 21.0, 32.0, 3.0]);
    assert_eq!(inbounds::depth_mask(&[f32::NEG_INFINITY, 2.0])?, [0.0, 1.0]);
    let (shape, layer) = ([1, 2, 1, 1], CostVolume::new([1, 1]));
    assert_eq!(inbounds::cost_volume(&x[..2], &h, shape, &layer)?, [21.0]);
    assert_eq!(
        inbounds::cost_volume_backward(&x[..2], &h, &[2.0], shape, &layer)?,
        (vec![2.0, 20.0], vec![2.0, 4.0])
    );
    assert_fails(
        inbounds::cost_volume(&h, &x, shape, &layer),
        "`b` has 3 elements, but shape [1, 2, 1, 1] has 2",
    );
    Ok(())
}
